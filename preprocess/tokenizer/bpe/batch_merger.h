// Merges many words at once. One merge waits on the table lookups of the last, so the words take turns, and
// their waits overlap.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "tokenizer/bpe/merge_table.h"

namespace dcp {

class BatchMerger {
 public:
  static constexpr std::size_t kMaxSymbols = 255;
  // Symbols are handled in groups of this many, and each word starts a group.
  static constexpr std::uint32_t kGroup = 16;

  BatchMerger(const MergeTable& table, std::size_t max_words);

  void clear() {
    words_.clear();
    taken_ = symbol_count_ = 0;
  }
  // Store a word's symbols at room(), and then pass their end to add(). The room is a whole number of groups.
  std::int32_t* room() { return &arrays_.ids[symbol_count_]; }
  void add(const std::int32_t* end) {
    const auto size = static_cast<std::uint32_t>(end - room());
    words_.push_back({symbol_count_, size});
    symbol_count_ += kGroup * groups_of(size);
  }
  // A caller that knows the priority of each symbol's merge with the next may store those here before add().
  // It must then do so for every word, and fill the last group with zeros.
  std::int32_t* priority_room() { return &arrays_.priorities[symbol_count_]; }
  void merge(bool has_priorities);
  // Stores the ids of the next word, in the order of add(), and returns their end.
  std::int32_t* take(std::int32_t* out) {
    const Word word = words_[taken_++];
    const std::int32_t* const ids = &arrays_.ids[word.first];
    const std::uint8_t* const next = &arrays_.next[word.first];
    for (std::uint32_t place = 0; place != word.size; place = next[place]) *out++ = ids[place];
    return out;
  }

  struct Word {
    std::uint32_t first;  // In the arrays of symbols.
    std::uint32_t size;
  };
  // They are uninitialized, and mostly never touched.
  struct Arrays {
    template <typename T>
    using Owned = std::unique_ptr<T[]>;

    // By symbol. A word's symbols form a linked list, whose links are places within the word.
    Owned<std::int32_t> ids, priorities;
    Owned<std::uint8_t> previous, next;
    // By pending lookup: the pair, its left symbol, and its tag and bucket in the table.
    Owned<std::uint32_t> lefts, rights, symbols, tags, buckets;
    // By unfinished word. A choice is the best merge's priority and, in the low byte, its inverted place.
    Owned<Word> unfinished;
    Owned<std::int32_t> choices;
  };

 private:
  static std::uint32_t groups_of(std::uint32_t size) { return (std::max(size, 1U) + kGroup - 1) / kGroup; }

  const MergeTable& table_;
  std::vector<Word> words_;
  Arrays arrays_;
  std::uint32_t symbol_count_ = 0;
  std::size_t taken_ = 0;
};

}  // namespace dcp
