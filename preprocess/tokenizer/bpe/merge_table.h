// Finds the merge, if any, for a pair of tokens.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "dcp/internal/huge_array.h"
#include "tokenizer/models/vocabulary.h"

namespace dcp {

struct Merge {
  std::int32_t left;
  std::int32_t right;
  std::int32_t rank;  // The lowest merges first; among equals, the leftmost.
  std::int32_t result;
};

inline constexpr std::int32_t kNoRank = kMaxTokens;

class MergeTable {
 public:
  struct Slot {
    std::uint64_t key;      // 0 if the slot is free.
    std::int32_t priority;  // kNoRank - rank, so that a free slot reads as "no merge".
    std::int32_t result;
  };

  // A value that a hot loop can keep in registers. A lookup has two halves so that callers can prefetch.
  struct View {
    const Slot* slots;
    const std::uint64_t* filter;
    std::uint64_t buckets;

    // Half of all pairs have no merge. A filter that fits the processor's cache sends those to slot 0, which
    // is always free.
    const Slot* home(std::uint64_t key) const {
      const Spot spot = spot_of(key);
      const bool may_merge = (filter[spot.slot / kSlotsPerWord] & spot.bits) == spot.bits;
      return slots + (spot.slot & -std::uint64_t{may_merge});
    }

    struct Spot {
      std::uint64_t slot;
      std::uint64_t bits;
    };
    Spot spot_of(std::uint64_t key) const {
      const std::uint64_t hash = key * 0x9E3779B97F4A7C15;
      return {1 + ((hash >> 32) * buckets >> 32),
              std::uint64_t{1} << (hash >> 32) % 64 | std::uint64_t{1} << (hash >> 38) % 64};
    }
  };

  MergeTable() = default;
  // Where a pair is listed twice, the later one holds.
  explicit MergeTable(std::span<const Merge> merges);

  // Either id may be kNoToken, which merges with nothing.
  static std::uint64_t key(std::int32_t left, std::int32_t right) {
    return std::uint64_t{static_cast<std::uint32_t>(left + 2)} << 32 | static_cast<std::uint32_t>(right);
  }

  View view() const { return {slots_.data(), filter_.data(), buckets_}; }
  static const Slot* find(std::uint64_t key, const Slot* slot) {
    // Whether a pair merges is a coin toss, so one test covers both a match and a free slot.
    while (std::min(slot->key, slot->key ^ key) != 0) [[unlikely]]
      ++slot;
    return slot;
  }
  const Slot& find(std::int32_t left, std::int32_t right) const {
    return *find(key(left, right), view().home(key(left, right)));
  }

 private:
  static constexpr std::uint64_t kSlotsPerWord = 8;

  std::uint64_t buckets_ = 0;
  HugeArray<Slot> slots_;
  std::vector<std::uint64_t> filter_;
};

}  // namespace dcp
