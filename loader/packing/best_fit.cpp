#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

#include "packing/schedulers.h"

namespace dcp {
namespace {

// The packs that still have room, by how much. Of packs with equal room, the latest comes first.
class OpenPacks {
 public:
  struct Pack {
    std::uint32_t number;
    std::int64_t room;
  };

  explicit OpenPacks(std::int64_t capacity) : capacity_(capacity) {}

  // Takes out the fullest pack with room for `length`, or else a new one.
  Pack take(std::int64_t length) {
    const auto found = first_with_room_.lower_bound(length);
    if (found == first_with_room_.end()) {
      next_.push_back(kNone);
      return {static_cast<std::uint32_t>(next_.size() - 1), capacity_};
    }
    const Pack pack = {found->second, found->first};
    found->second = next_[pack.number];
    if (found->second == kNone) first_with_room_.erase(found);
    return pack;
  }

  void put(const Pack& pack) {
    std::uint32_t& first = first_with_room_.try_emplace(pack.room, kNone).first->second;
    next_[pack.number] = first;
    first = pack.number;
  }

  std::size_t count() const { return next_.size(); }

 private:
  static constexpr std::uint32_t kNone = ~0U;

  std::int64_t capacity_;
  std::map<std::int64_t, std::uint32_t> first_with_room_;
  std::vector<std::uint32_t> next_;  // Links the packs of equal room.
};

}  // namespace

// A radix sort, several times as fast as comparing on a whole dataset.
std::vector<std::int32_t> packing::longest_first(std::span<const std::int32_t> lengths) {
  const std::uint32_t longest = lengths.empty() ? 0 : std::ranges::max(lengths);
  // One pass reads the lengths in order. A second would miss the cache on each, so a large input gets wide
  // digits.
  const int bits = lengths.size() < (1U << 18) ? 11 : std::clamp<int>(std::bit_width(longest), 1, 18);
  const std::int32_t mask = (1 << bits) - 1;
  std::vector<std::int32_t> order(lengths.size());
  std::vector<std::int32_t> next(lengths.size());
  std::ranges::iota(order, 0);
  for (int shift = 0; std::uint64_t{longest} >> shift != 0; shift += bits) {
    const auto digit = [shift, mask](std::int32_t length) { return mask - (length >> shift & mask); };
    std::vector<std::int32_t> starts(mask + 1);
    for (const std::int32_t length : lengths) ++starts[digit(length)];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0);
    for (const std::int32_t sample : order) next[starts[digit(lengths[sample])]++] = sample;
    order.swap(next);
  }
  return order;
}

Packs best_fit(std::span<const std::int32_t> lengths, const PackingOptions& options) {
  PackingOptions fixed = options;
  fixed.scheduler = Scheduler::kBestFit;
  packing::check_lengths(lengths, fixed);
  const std::vector<std::int32_t> order = packing::longest_first(lengths);

  // Holds each sample's length at first, and its pack's number once it has one.
  std::vector<std::uint32_t> slots(order.size());
  std::ranges::transform(order, slots.begin(), [&](std::int32_t sample) { return lengths[sample]; });
  OpenPacks open(std::int64_t{options.cp} * options.rank_capacity());
  for (std::size_t i = 0; i < slots.size();) {
    const std::uint32_t length = slots[i];
    const std::int64_t padded = padded_length(length, options.cp, options.sequence_parallel_size);
    // The best pack stays the best for equal samples until it is full.
    OpenPacks::Pack pack = open.take(padded);
    for (; i < slots.size() && slots[i] == length && pack.room >= padded; pack.room -= padded) {
      slots[i++] = pack.number;
    }
    if (pack.room > 0) open.put(pack);
  }

  Packs packs = {.bounds = std::vector<std::uint32_t>(open.count() + 1),
                 .samples = std::vector<std::uint32_t>(order.size())};
  for (const std::uint32_t pack : slots) ++packs.bounds[pack];
  std::inclusive_scan(packs.bounds.begin(), packs.bounds.end(), packs.bounds.begin());
  for (std::size_t i = order.size(); i-- > 0;) packs.samples[--packs.bounds[slots[i]]] = order[i];
  return packs;
}

}  // namespace dcp
