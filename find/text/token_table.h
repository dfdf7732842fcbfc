// The text of each token, in a form that can be copied with one vector load and one store.
//
// Thread safety: a TokenTable never changes.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/internal/huge_array.h"
#include "dcp/tokenizer.h"

namespace dcp::finding {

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
  // There is a slot for every 16-bit id. The last slot is irregular, and stands for all higher ids.
  std::span<const Slot> slots() const { return slots_.span(); }
  std::string_view long_text(const Slot& slot) const {
    std::uint32_t number = 0;
    std::memcpy(&number, slot.text.data(), sizeof(number));
    return long_texts_[number];
  }
  // The most bytes that copying one regular token writes.
  std::size_t max_bytes() const { return max_bytes_; }

 private:
  const Tokenizer& tokenizer_;
  HugeArray<Slot> slots_;
  std::vector<std::string> long_texts_;
  std::size_t max_bytes_ = sizeof(Slot);
};

}  // namespace dcp::finding
