// What the searches for byte strings have in common.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace dcp::finding {

// The searches load whole words and vectors, so this many bytes after a text or a pattern must be readable.
inline constexpr std::size_t kMatchPadding = 64;

// A search reports the matches that start from `begin` up to `end`, and that end within `text`.
struct TextRange {
  std::string_view text;
  std::size_t begin = 0;
  std::size_t end = 0;
};

struct Match {
  std::uint32_t offset = 0;
  std::uint32_t pattern = 0;
};

}  // namespace dcp::finding
