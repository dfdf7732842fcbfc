// A SentencePiece model's precompiled_charsmap: the table of replacements that its normalizer applies.
// It is immutable, so threads share it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/unicode/utf8.h"

namespace dcp {

class PrecompiledCharsMap {
 public:
  // Checks that no look-up can leave the table, and throws Error if one could. An empty map has no keys.
  explicit PrecompiledCharsMap(std::string_view stored);

  // Calls `visit(size, replacement)` for each key that `text` starts with, from the shortest to the longest.
  // A replacement ends at a zero byte. Returns whether some key may start with the whole of `text`.
  template <typename Visit>
  bool for_each_prefix(std::string_view text, Visit visit) const {
    if (darts_.empty()) return false;
    std::size_t node = children_of(darts_[0]);
    for (std::size_t size = 1; size <= text.size(); ++size) {
      const auto byte = static_cast<std::uint8_t>(text[size - 1]);
      node ^= byte;
      const std::uint32_t unit = darts_[node];
      if (label_of(unit) != byte) return false;
      node ^= children_of(unit);
      if (!ends_key(unit)) continue;
      const char* const replacement = &replacements_[value_of(darts_[node])];
      if (utf8::is_continuation(*replacement) || (size < text.size() && utf8::is_continuation(text[size])))
        fail_damaged();
      visit(size, replacement);
    }
    return true;
  }

 private:
  // These read the fields of one unit of the double array.
  static std::uint32_t label_of(std::uint32_t unit) { return unit & 0x800000FF; }
  static std::uint32_t children_of(std::uint32_t unit) { return unit >> 10 << ((unit & 0x200) != 0 ? 8 : 0); }
  static bool ends_key(std::uint32_t unit) { return (unit & 0x100) != 0; }
  static bool is_value(std::uint32_t unit) { return unit >> 31 != 0; }
  static std::uint32_t value_of(std::uint32_t unit) { return unit & 0x7FFFFFFF; }

  [[noreturn]] static void fail_damaged();

  std::vector<std::uint32_t> darts_;  // The keys, as a darts-clone double array.
  std::string replacements_;
};

}  // namespace dcp
