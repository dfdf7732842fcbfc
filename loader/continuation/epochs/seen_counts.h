// How often each token of a source was an input in Megatron's order. Megatron shuffles several epochs
// together, so some tokens come twice before others come once. A token that was seen twice counts as read in
// epochs 0 and 1, and is next due in epoch 2.
//
// A document here is what Megatron's GPT samples call one: a sequence of the .idx file.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "continuation/epochs/token_ranges.h"

namespace dcp::index {

class SeenCounts {
 public:
  // No token has been seen. `lengths` must outlive this object.
  explicit SeenCounts(std::span<const std::int32_t> lengths);
  // The `documents` were laid end to end, and all but the `unread` tokens of that stream were seen.
  SeenCounts(std::span<const std::int32_t> lengths, std::span<const std::int32_t> documents,
             const TokenRanges& unread);

  bool is_empty() const { return counts_.empty(); }
  // The tokens that are due in each epoch. The last entry is all the tokens, and stands for every later
  // epoch.
  const std::vector<std::int64_t>& epoch_tokens() const { return epoch_tokens_; }
  std::int64_t tokens_due(std::int64_t epoch) const {
    return epoch < std::ssize(epoch_tokens_) ? epoch_tokens_[epoch] : epoch_tokens_.back();
  }

  // Lists the documents that have a token due. Pass the entries to for_each_due(), in any order.
  void list_due(std::int64_t epoch, std::vector<std::int32_t>& entries) const;

  // Calls visit(document, begin, end, length) for each run of the entry's tokens that is due.
  template <typename Visit>
  void for_each_due(std::int32_t entry, std::int64_t epoch, const Visit& visit) const {
    if (entry >= 0) return visit(entry, 0, lengths_[entry], lengths_[entry]);
    const SplitDocument& split = splits_[~entry];
    std::int32_t begin = 0;
    std::int32_t at = 0;
    for (const Run& run : std::span(runs_).subspan(split.first_run, split.runs)) {
      if (run.count > epoch) {
        if (begin < at) visit(split.document, begin, at, split.length);
        begin = run.end;
      }
      at = run.end;
    }
    if (begin < at) visit(split.document, begin, at, split.length);
  }

  void prefetch(std::int32_t entry) const {
    __builtin_prefetch(entry >= 0 ? static_cast<const void*>(&lengths_[entry]) : &splits_[~entry]);
  }

 private:
  // From this offset on, a document's tokens were seen once more, or once less.
  struct Step {
    std::int32_t document;
    std::int32_t offset;
    std::int32_t change;
  };
  // Tokens up to `end` that were seen equally often.
  struct Run {
    std::int32_t end;
    std::int32_t count;
  };
  // A document whose tokens were not all seen equally often.
  struct SplitDocument {
    std::int32_t document;
    std::int32_t length;
    std::int32_t min_count;
    std::int32_t max_count;
    std::size_t first_run;
    std::size_t runs;
  };

  std::vector<Step> count_stream(std::span<const std::int32_t> documents, const TokenRanges& unread);
  std::vector<Step> by_document(const std::vector<Step>& steps) const;
  void split_document(std::span<Step> steps);
  void add_tokens(std::int32_t count, std::int64_t tokens);

  std::span<const std::int32_t> lengths_;
  std::vector<std::int32_t>
      counts_;  // For each document: its count, or the complement of its place in `splits_`.
  std::vector<SplitDocument> splits_;
  std::vector<Run> runs_;
  std::vector<std::int64_t> epoch_tokens_;
};

}  // namespace dcp::index
