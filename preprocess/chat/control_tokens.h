// The tokens that only a layout may write: the tokenizer's special ones, and those that delimit turns.
// It is immutable.
#pragma once

#include <bitset>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/tokenizer.h"
#include "tokenizer/split/trie.h"

namespace dcp {

class ControlTokens {
 public:
  struct Match {
    std::size_t at = 0;  // The text's size if there is no token.
    const AddedToken* token = nullptr;
  };

  // Throws UsageError if the tokenizer lacks one of `turn_tokens`.
  ControlTokens(const Tokenizer& tokenizer, const std::vector<std::string>& turn_tokens);

  // The leftmost, and the longest there.
  Match find(std::string_view text) const;
  const std::vector<bool>& by_id() const { return by_id_; }
  // Throws Error if a turn's token is among the ids of plain text, as where a vocabulary's merges make one.
  void check_absent(std::span<const std::int32_t> ids) const;
  std::string identity() const;

 private:
  std::vector<AddedToken> tokens_;
  std::vector<AddedToken> turn_tokens_;
  std::vector<bool> by_id_;
  std::bitset<256> first_bytes_;
  Trie trie_;
};

}  // namespace dcp
