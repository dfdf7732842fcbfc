// Sets of tokens, as sorted ranges that do not overlap.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace dcp::index {

struct TokenRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

using TokenRanges = std::vector<TokenRange>;

// Lays the ranges end to end, cuts them into windows of `length` tokens, and removes the listed windows.
inline TokenRanges without_windows(const TokenRanges& ranges, std::int64_t length,
                                   std::span<const std::int64_t> removed) {
  std::int64_t tokens = 0;
  for (const TokenRange& range : ranges) tokens += range.end - range.begin;
  std::vector<std::uint8_t> is_removed(tokens / length + 1);
  for (const std::int64_t window : removed) is_removed[window] = 1;

  TokenRanges rest;
  std::size_t window = 0;
  std::int64_t window_left = length;
  for (const TokenRange& range : ranges) {
    for (std::int64_t at = range.begin; at < range.end;) {
      const std::int64_t end = std::min(range.end, at + window_left);
      if (is_removed[window] == 0) {
        if (rest.empty() || rest.back().end != at) rest.push_back({at, at});
        rest.back().end = end;
      }
      window_left -= end - at;
      at = end;
      if (window_left == 0) {
        ++window;
        window_left = length;
      }
    }
  }
  return rest;
}

}  // namespace dcp::index
