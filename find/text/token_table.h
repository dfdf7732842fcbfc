// The text of each token, in a form that can be copied with one vector load and one store.
//
// Thread safety: a TokenTable never changes.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "dcp/dtype.h"
#include "dcp/internal/huge_array.h"
#include "dcp/tokenizer.h"

namespace dcp::finding {

// Calls `visit` with stored tokens as a span of their own type, and returns the count that it returns.
template <typename Visit>
std::size_t visit_ids(DType dtype, std::span<const std::byte> tokens, const Visit& visit) {
  return visit_dtype(dtype, [&]<typename Token>(Token) -> std::size_t {
    if constexpr (std::is_integral_v<Token>) {
      return visit(std::span(reinterpret_cast<const Token*>(tokens.data()), tokens.size() / sizeof(Token)));
    } else {
      throw Error("token ids must be integers");
    }
  });
}

// Looks into a table that has an entry for every 16-bit id. Its last entry stands for all higher or negative
// ids.
template <typename Entry, typename Token>
Entry& entry_for_id(std::span<Entry> table, Token id) {
  if constexpr (std::is_same_v<Token, std::uint16_t>) return table[id];
  return table[std::min(static_cast<std::size_t>(id), table.size() - 1)];
}

class TokenTable {
 public:
  // What a token adds in the middle of a text.
  struct Slot {
    static constexpr std::uint8_t kLong = 254;
    // Only the tokenizer can decode it, because it affects the next token or is not in the vocabulary.
    static constexpr std::uint8_t kIrregular = 255;

    std::array<char, 15> text;  // For a long token, it holds the token's number among the long ones.
    std::uint8_t size;
  };

  // The tokenizer must outlive the table.
  explicit TokenTable(const Tokenizer& tokenizer);

  const Tokenizer& tokenizer() const { return tokenizer_; }
  // Use entry_for_id() on it. The last slot is irregular.
  std::span<const Slot> slots() const { return slots_.span(); }
  // The slot must not be irregular.
  std::string_view text_of(const Slot& slot) const {
    if (slot.size != Slot::kLong) return {slot.text.data(), slot.size};
    std::uint32_t number = 0;
    std::memcpy(&number, slot.text.data(), sizeof(number));
    return long_texts_[number];
  }
  // Returns the place of a token from which decoding gives at least `bytes` of the right text by the end of
  // `tokens`, not counting that token's own text. Returns the number of tokens if there is no such place.
  std::size_t find_restart(DType dtype, std::span<const std::byte> tokens, std::size_t bytes) const;
  // The most bytes that copying one regular token writes.
  std::size_t max_bytes() const { return max_bytes_; }

 private:
  const Tokenizer& tokenizer_;
  HugeArray<Slot> slots_;
  std::vector<std::string> long_texts_;
  std::size_t max_bytes_ = sizeof(Slot);
};

}  // namespace dcp::finding
