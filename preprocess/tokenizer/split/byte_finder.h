// Skips through text, a vector at a time, to the next byte that belongs to a set.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace dcp {

class ByteFinder {
 public:
  struct Range {
    std::uint8_t first;
    std::uint8_t last;
  };

  ByteFinder() = default;
  explicit ByteFinder(const std::bitset<256>& bytes);

  // The first member at or after `from`, or `text.size()`. `text` needs kTextPadding.
  std::size_t find(std::string_view text, std::size_t from) const;

 private:
  std::vector<Range> ranges_;
};

}  // namespace dcp
