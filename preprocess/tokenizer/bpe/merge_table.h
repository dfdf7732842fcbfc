// Finds the merge, if any, for a pair of tokens. A lookup reads one cache line, and almost never branches.
#pragma once

#include <array>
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

// A merge's priority is kNoRank minus its rank, and 0 stands for no merge.
class MergeTable {
 public:
  static constexpr std::size_t kWays = 7;
  static constexpr std::int32_t kOverflowed = -1;

  // A free way has the priority 0. The last element of `priorities` is the answer if no tag matches: 0, or
  // kOverflowed. The last element of `tags` counts the ways in use.
  struct alignas(64) Bucket {
    std::array<std::uint32_t, kWays + 1> tags;
    std::array<std::int32_t, kWays + 1> priorities;
  };

  // Most tokens merge with few others, so two small filters spare many lookups. Each has the bit `id % 16` of
  // every token that merges with this one from that side.
  struct Result {
    std::int32_t id;
    std::uint16_t lefts;
    std::uint16_t rights;

    bool may_follow(std::uint32_t left) const { return (lefts >> left % 16 & 1) != 0; }
    bool may_precede(std::uint32_t right) const { return (rights >> right % 16 & 1) != 0; }
  };

  // A tag lacks the high bits of `left`. They are added to the bucket's number, so the tag and the bucket
  // together identify the pair.
  static std::uint32_t tag_of(std::uint32_t left, std::uint32_t right) { return left << 23 | right; }
  static std::uint32_t bucket_of(std::uint32_t left, std::uint32_t right, std::uint32_t spread) {
    return (std::uint64_t{tag_of(left, right) * 0x9E3779B1} * spread >> 32) + (left >> 9);
  }

  MergeTable() = default;
  // Where a pair is listed twice, the later one holds. Only ids below `id_limit` may be looked up.
  MergeTable(std::span<const Merge> merges, std::int32_t id_limit);

  const Bucket* buckets() const { return buckets_.data(); }
  std::uint32_t spread() const { return spread_; }

  std::int32_t priority(std::int32_t left, std::int32_t right) const;
  // Returns what a pair with this priority merges into.
  Result result(std::int32_t left, std::int32_t right, std::int32_t priority) const {
    const Result found = results_[kNoRank - priority];
    return found.id >= 0 ? found : Result{find_listed(left, right)->result, UINT16_MAX, UINT16_MAX};
  }
  void prefetch_result(std::int32_t priority) const {
    __builtin_prefetch(results_.data() + ((kNoRank - priority) & -int{priority != 0}));
  }

 private:
  const Merge* find_listed(std::int32_t left, std::int32_t right) const;
  void index_results(std::span<const Merge> merges, std::int32_t id_limit);

  std::uint32_t spread_ = 0;
  HugeArray<Bucket> buckets_;
  HugeArray<Result> results_;  // By rank. The id is negative if merges of that rank have different results.
  std::vector<Merge> listed_;  // Those merges, and the ones that did not fit in a bucket, sorted by pair.
};

}  // namespace dcp
