// Finds the merge, if any, for a pair of tokens.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "preprocess/tokenizer/bpe/huge_array.h"
#include "preprocess/tokenizer/bpe/vocabulary.h"

namespace dcp {

struct Merge {
  std::int32_t left;
  std::int32_t right;
  std::int32_t rank;  // The lowest merges first; among equals, the leftmost.
  std::int32_t result;
};

inline constexpr std::int32_t kNoRank = kMostTokens;

class MergeTable {
 public:
  struct Slot {
    std::uint64_t key;     // 0 if the slot is free.
    std::int32_t urgency;  // kNoRank - rank, so that a free slot reads as "no merge".
    std::int32_t result;
  };

  MergeTable() = default;
  // Where a pair is listed twice, the later one holds.
  explicit MergeTable(std::span<const Merge> merges) : homes_(3 * merges.size() + 1) {
    // Runs of taken slots go past the last home and never wrap.
    slots_ = HugeArray<Slot>(homes_ + merges.size() + 2);
    constexpr std::size_t kAhead = 16;
    for (std::size_t i = 0; i < merges.size(); ++i) {
      if (i + kAhead < merges.size())
        __builtin_prefetch(home(key(merges[i + kAhead].left, merges[i + kAhead].right)));
      const std::uint64_t pair = key(merges[i].left, merges[i].right);
      slots_[find(pair, home(pair)) - slots_.data()] = {pair, kNoRank - merges[i].rank, merges[i].result};
    }
  }

  // Either id may be kNoToken, which merges with nothing.
  static std::uint64_t key(std::int32_t left, std::int32_t right) {
    return std::uint64_t{static_cast<std::uint32_t>(left + 2)} << 32 | static_cast<std::uint32_t>(right);
  }

  // A lookup has two halves so that callers can prefetch between them.
  const Slot* home(std::uint64_t key) const {
    return &slots_[((key * 0x9E3779B97F4A7C15) >> 32) * homes_ >> 32];
  }
  static const Slot* find(std::uint64_t key, const Slot* slot) {
    // Whether a pair merges is a coin toss, so one test covers both a match and a free slot.
    const auto is_other = [key](const Slot* at) { return std::min(at->key, at->key ^ key) != 0; };
    slot += is_other(slot);
    while (is_other(slot)) [[unlikely]]
      ++slot;
    return slot;
  }
  const Slot& find(std::int32_t left, std::int32_t right) const {
    return *find(key(left, right), home(key(left, right)));
  }

 private:
  std::uint64_t homes_ = 0;
  HugeArray<Slot> slots_;
};

}  // namespace dcp
