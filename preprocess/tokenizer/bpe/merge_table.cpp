#include "tokenizer/bpe/merge_table.h"

namespace dcp {

// Runs of taken slots go on past the last home and never wrap.
MergeTable::MergeTable(std::span<const Merge> merges)
    : buckets_(2 * merges.size() + 1),
      slots_(buckets_ + merges.size() + 2),
      filter_(buckets_ / kSlotsPerWord + 1) {
  constexpr std::size_t kAhead = 16;
  const auto key_at = [&](std::size_t i) { return key(merges[i].left, merges[i].right); };
  for (std::size_t i = 0; i < merges.size(); ++i) {
    if (i + kAhead < merges.size()) __builtin_prefetch(&slots_[view().spot_of(key_at(i + kAhead)).slot]);
    const View::Spot spot = view().spot_of(key_at(i));
    filter_[spot.slot / kSlotsPerWord] |= spot.bits;
    const Slot* slot = find(key_at(i), &slots_[spot.slot]);
    slots_[slot - slots_.data()] = {key_at(i), kNoRank - merges[i].rank, merges[i].result};
  }
}

}  // namespace dcp
