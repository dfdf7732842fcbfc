// Runs any split pattern on PCRE2. Thread-safe.
//
// PCRE2's own Unicode tables are the system's, so it never sees the text. Characters that no set of the
// pattern tells apart get the same byte, and it matches a string of those bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "tokenizer/split/regex_syntax.h"

namespace dcp {

class Regex {
 public:
  explicit Regex(const RegexOutline& outline);

  // Calls `visit(start, end)` with the byte offsets of each match, left to right.
  void for_each_match(std::string_view text,
                      const std::function<void(std::size_t, std::size_t)>& visit) const;

 private:
  std::vector<std::uint8_t> byte_of_code_;
  std::shared_ptr<void> program_;
};

}  // namespace dcp
