// Finds the tokens in which one of a few patterns may start, without decoding. It never misses such a token,
// and it passes few others. Looking at a token takes a fraction of the time of decoding it.
//
// A match lies inside one token, or else it starts with the end of one token and goes on at the start of the
// next. A table with a byte for each id says which of these parts a token can play. Where two neighbours fit
// together, the tokens after them are compared with the pattern.
//
// Thread safety: a TokenFilter never changes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "text/token_table.h"

namespace dcp::finding {

class TokenFilter {
 public:
  // More patterns would pass too many tokens.
  static constexpr std::size_t kMaxPatterns = 4;

  // The table must outlive the filter. Empty patterns are ignored.
  TokenFilter(const TokenTable& table, std::span<const std::string> patterns);

  // Returns the place of the first token that passes. The last token always passes, since the tokens after it
  // are unknown. So does an id outside the vocabulary.
  std::size_t find(DType dtype, std::span<const std::byte> tokens) const;

 private:
  std::uint8_t parts_of(std::int64_t id, std::string& text_at_start) const;
  template <typename Token>
  std::size_t find_ids(std::span<const Token> ids) const;
  template <typename Token>
  bool may_start_in_first(std::span<const Token> ids) const;

  const TokenTable& table_;
  std::vector<std::string> patterns_;  // Only their first bytes.
  std::vector<std::uint8_t> parts_;    // One for each of the table's slots.
};

}  // namespace dcp::finding
