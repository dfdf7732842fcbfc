// A double-array trie of a whole vocabulary, for models that match tokens as prefixes of a word. A step along
// an edge is one load, and T5's trie fits the processor's cache. It is immutable, so threads share it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tokenizer/models/vocabulary.h"

namespace dcp {

class TokenTrie {
 public:
  struct Entry {
    std::string_view token;
    std::int32_t id;
  };
  // A node's child for some byte is the unit at the node's base plus that byte. No two nodes share a base, so
  // the unit's label shows whether it is that child. Leaves have the base 0, which no parent has.
  using Base = std::uint32_t;

  // If a token is listed twice, the higher id counts. An empty token never matches.
  explicit TokenTrie(std::vector<Entry> entries);
  static TokenTrie of(const Vocabulary& vocabulary);

  Base root() const { return root_; }
  // Returns the node that `prefix` leads to. If no token starts with it, that is a node without children.
  Base find(std::string_view prefix) const;
  std::size_t longest_token_bytes() const { return longest_; }

  // Calls `visit(size, id)` for each token below `node` that `text` starts with, from the shortest to the
  // longest.
  template <typename Visit>
  void for_each_prefix(Base node, std::string_view text, Visit visit) const {
    const Unit* const units = units_.data();
    for (std::size_t size = 1; size <= text.size(); ++size) {
      const auto byte = static_cast<std::uint8_t>(text[size - 1]);
      const Unit unit = units[node + byte];
      if (unit.label != byte + 1) return;
      if (unit.id_plus_one != 0) visit(size, static_cast<std::int32_t>(unit.id_plus_one) - 1);
      node = unit.base;
    }
  }

 private:
  struct Unit {
    Base base = 0;
    std::uint32_t label : 9 = 0;         // The edge's byte plus one, so that 0 marks a free unit.
    std::uint32_t id_plus_one : 23 = 0;  // 0 if no token ends here.
  };
  class Builder;

  std::vector<Unit> units_;
  Base root_ = 0;
  std::size_t longest_ = 0;
};

}  // namespace dcp
