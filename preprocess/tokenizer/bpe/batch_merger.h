// Merges many words at once. One merge waits on the table lookups of the last, so the words take turns, and
// their waits overlap.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "tokenizer/bpe/bpe_model.h"

namespace dcp {

class BatchMerger {
 public:
  static constexpr std::size_t kMaxWordBytes = 255;

  BatchMerger(const BpeModel& model, std::size_t max_words);

  void clear();
  void add(std::string_view word);
  void add_token(std::int32_t id);
  void merge();
  // Stores the ids of the next word, in the order of add(), and returns their end.
  std::int32_t* take(std::int32_t* out);

  // A word's symbols form a ring through one more symbol, which is kNoToken.
  struct Symbol {
    std::int32_t id;
    std::int32_t with_next;  // What it would merge into.
    std::uint8_t previous;
    std::uint8_t next;
  };
  struct Word {
    std::uint32_t first;  // In the arrays of symbols and of priorities.
    std::uint16_t size;
    std::uint16_t best;  // The place of its next merge.
  };

 private:
  struct Lookup {
    std::uint64_t key;
    const MergeTable::Slot* home;
    std::uint32_t symbol;
    std::uint32_t place;
  };

  static Lookup start_lookup(const MergeTable::View& table, std::uint32_t first, std::uint32_t place,
                             std::int32_t left, std::int32_t right);
  void finish_lookups();
  // kNoToken follows the ids.
  void add_symbols(const std::int32_t* ids, std::uint32_t size);

  const BpeModel& model_;
  std::vector<Word> words_;
  std::vector<Word> unfinished_;
  // Uninitialized, and mostly never touched.
  std::unique_ptr<Symbol[]> symbols_;
  std::unique_ptr<std::int32_t[]>
      priorities_;  // The priority of the merge, then nearness to the start; below 256 for none.
  std::unique_ptr<Lookup[]> lookups_;
  std::uint32_t symbol_count_ = 0;
  std::size_t lookup_count_ = 0;
  std::size_t taken_ = 0;
};

}  // namespace dcp
