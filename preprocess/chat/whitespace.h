// Trimming valid UTF-8.
#pragma once

#include <string_view>

#include "tokenizer/unicode/tables.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {

inline bool is_white(char32_t code) { return (unicode::trait_table()[code] & unicode::kWhite) != 0; }

inline std::string_view trim_left(std::string_view text, bool (*is_blank)(char32_t) = is_white) {
  while (!text.empty() && is_blank(utf8::decode(&text.front()).code))
    text.remove_prefix(utf8::decode(&text.front()).size);
  return text;
}

inline std::string_view trim_right(std::string_view text, bool (*is_blank)(char32_t) = is_white) {
  const auto last = [&] { return utf8::decode_before(text.data() + text.size()); };
  while (!text.empty() && is_blank(last().code)) text.remove_suffix(last().size);
  return text;
}

// As Python's strip() and Jinja's trim, which also take the four ASCII separators.
inline std::string_view strip(std::string_view text) {
  const auto is_blank = [](char32_t code) { return is_white(code) || (code >= 0x1C && code <= 0x1F); };
  return trim_right(trim_left(text, is_blank), is_blank);
}

}  // namespace dcp
