// Skips through text, a vector at a time, to the next byte that belongs to a set.
#pragma once

#include <array>
#include <bit>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace dcp {

class ByteFinder {
 public:
  static constexpr std::size_t kBlockBytes = 64;

  // Bit i of `members` stands for the byte at `start + i`.
  struct Block {
    std::size_t start;
    std::uint64_t members;
  };
  // The set, in the form that vector code takes.
  struct Tables {
    // Bit h of element l stands for the byte 16 * h + l, and in the second table for that byte plus 128.
    alignas(16) std::array<std::uint8_t, 16> ascii;
    std::array<std::uint8_t, 16> others;
    std::uint8_t lowest;
    std::uint8_t highest;
  };

  ByteFinder() = default;
  explicit ByteFinder(const std::bitset<256>& bytes);

  // Returns the first block from `from` on that has a member, or an empty block at `text.size()`.
  // `text` needs kTextPadding.
  Block find_block(std::string_view text, std::size_t from) const;
  // Returns the first member at or after `from`, or `text.size()`.
  std::size_t find(std::string_view text, std::size_t from) const {
    const Block block = find_block(text, from);
    return block.members == 0 ? text.size() : block.start + std::countr_zero(block.members);
  }

 private:
  Tables tables_{};
};

}  // namespace dcp
