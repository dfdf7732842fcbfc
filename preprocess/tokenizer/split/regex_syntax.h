// Reads a regular expression in Oniguruma's Ruby syntax, which is what `tokenizers` runs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/split/char_set.h"

namespace dcp {

// A pattern in which everything that matches one character has been reduced to a set.
struct RegexOutline {
  static constexpr char kSet = '@';
  std::string skeleton;  // In PCRE2's syntax, with kSet standing for each of `sets` in turn.
  std::vector<CharSet> sets;
};

// Syntax whose meaning dcp cannot reproduce exactly is an Error that names it.
RegexOutline parse_regex(std::string_view pattern);
// Throws Error unless `pattern` means the same to fancy-regex, which is what `tiktoken` runs.
void check_same_in_fancy_regex(std::string_view pattern);
RegexOutline literal_regex(std::string_view text);

}  // namespace dcp
