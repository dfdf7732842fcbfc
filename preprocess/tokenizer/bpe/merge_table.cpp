#include "tokenizer/bpe/merge_table.h"

#include <algorithm>
#include <utility>

namespace dcp {
namespace {

constexpr std::int32_t kSeveralResults = -1;

std::pair<std::int32_t, std::int32_t> pair_of(const Merge& merge) { return {merge.left, merge.right}; }

// Returns the first way with this tag, or kWays.
std::size_t way_of(const MergeTable::Bucket& bucket, std::uint32_t tag) {
  std::size_t way = MergeTable::kWays;
  for (std::size_t i = MergeTable::kWays; i-- > 0;) way = bucket.tags[i] == tag ? i : way;
  return way;
}

}  // namespace

// With 2.5 merges in the average bucket, one bucket in 240 overflows.
MergeTable::MergeTable(std::span<const Merge> merges, std::int32_t id_limit)
    : spread_(merges.size() * 2 / 5 + 1), buckets_(spread_ + (id_limit >> 9)) {
  constexpr std::size_t kAhead = 16;
  const auto home = [&](const Merge& merge) {
    return &buckets_[bucket_of(merge.left, merge.right, spread_)];
  };
  index_results(merges, id_limit);
  for (std::size_t i = 0; i < merges.size(); ++i) {
    if (i + kAhead < merges.size()) __builtin_prefetch(home(merges[i + kAhead]));
    const Merge& merge = merges[i];
    Bucket& bucket = *home(merge);
    const std::uint32_t tag = tag_of(merge.left, merge.right);
    const std::uint32_t used = bucket.tags[kWays];
    const std::size_t way = std::min<std::size_t>(way_of(bucket, tag), used);
    if (way == kWays || results_[merge.rank].id == kSeveralResults) listed_.push_back(merge);
    if (way == kWays) {
      bucket.priorities[kWays] = kOverflowed;
      continue;
    }
    bucket.tags[way] = tag;
    bucket.priorities[way] = kNoRank - merge.rank;
    bucket.tags[kWays] = used + (way == used ? 1 : 0);
  }
  std::ranges::stable_sort(listed_, {}, pair_of);
}

void MergeTable::index_results(std::span<const Merge> merges, std::int32_t id_limit) {
  std::vector<std::array<std::uint16_t, 2>> filters(id_limit);
  std::int32_t ranks = 0;
  for (const Merge& merge : merges) {
    filters[merge.right][0] |= 1 << merge.left % 16;
    filters[merge.left][1] |= 1 << merge.right % 16;
    ranks = std::max(ranks, merge.rank + 1);
  }
  results_ = HugeArray<Result>(ranks);
  std::vector<bool> is_known(ranks);
  for (const Merge& merge : merges) {
    Result& result = results_[merge.rank];
    const bool is_only = !is_known[merge.rank] || result.id == merge.result;
    result = {is_only ? merge.result : kSeveralResults, filters[merge.result][0], filters[merge.result][1]};
    is_known[merge.rank] = true;
  }
}

const Merge* MergeTable::find_listed(std::int32_t left, std::int32_t right) const {
  const auto after = std::ranges::upper_bound(listed_, std::pair(left, right), {}, pair_of);
  return after != listed_.begin() && pair_of(after[-1]) == std::pair(left, right) ? &after[-1] : nullptr;
}

std::int32_t MergeTable::priority(std::int32_t left, std::int32_t right) const {
  const Bucket& bucket = buckets_[bucket_of(left, right, spread_)];
  const std::int32_t priority = bucket.priorities[way_of(bucket, tag_of(left, right))];
  if (priority != kOverflowed) return priority;
  const Merge* const merge = find_listed(left, right);
  return merge != nullptr ? kNoRank - merge->rank : 0;
}

}  // namespace dcp
