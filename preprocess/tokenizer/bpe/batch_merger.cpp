#include "tokenizer/bpe/batch_merger.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tokenizer/bpe/batch_merger.cpp"
#include <hwy/foreach_target.h>  // Must come before highway.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dcp::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Arrays = BatchMerger::Arrays;
using Word = BatchMerger::Word;

constexpr std::uint32_t kGroup = BatchMerger::kGroup;

HWY_NOINLINE void link_symbols(const Arrays& arrays, std::size_t count) {
  const hn::CappedTag<std::uint8_t, kGroup> tag;
  std::uint8_t* const previous = arrays.previous.get();
  std::uint8_t* const next = arrays.next.get();
  const auto places = hn::Iota(tag, 0);
  for (const Word word : std::span(arrays.unfinished.get(), count)) {
    for (std::uint32_t at = 0; at < word.size; at += hn::Lanes(tag)) {
      hn::StoreU(hn::Add(places, hn::Set(tag, at - 1)), tag, previous + word.first + at);
      hn::StoreU(hn::Add(places, hn::Set(tag, at + 1)), tag, next + word.first + at);
    }
  }
}

// Clears the priorities, and lists a lookup for each pair of neighbours. Returns the number of lookups.
HWY_NOINLINE std::size_t list_pairs(const Arrays& arrays, std::size_t count) {
  const hn::CappedTag<std::uint32_t, kGroup> tag;
  const auto* const ids = reinterpret_cast<const std::uint32_t*>(arrays.ids.get());
  auto* const priorities = reinterpret_cast<std::uint32_t*>(arrays.priorities.get());
  std::uint32_t* const lefts = arrays.lefts.get();
  std::uint32_t* const rights = arrays.rights.get();
  std::uint32_t* const symbols = arrays.symbols.get();
  const auto places = hn::Iota(tag, 0);
  std::size_t lookups = 0;
  for (const Word word : std::span(arrays.unfinished.get(), count)) {
    std::uint32_t group = 0;
    do {
      for (std::uint32_t lane = 0; lane < kGroup; lane += hn::Lanes(tag)) {
        const std::uint32_t at = group + lane;
        hn::StoreU(hn::Zero(tag), tag, priorities + word.first + at);
        hn::StoreU(hn::LoadU(tag, ids + word.first + at), tag, lefts + lookups + at);
        hn::StoreU(hn::LoadU(tag, ids + word.first + at + 1), tag, rights + lookups + at);
        hn::StoreU(hn::Add(places, hn::Set(tag, word.first + at)), tag, symbols + lookups + at);
      }
    } while ((group += kGroup) < word.size);
    lookups += std::max(word.size, 1U) - 1;
  }
  return lookups;
}

// Gives the left symbol of each listed pair the priority of its merge.
HWY_NOINLINE void look_up(const MergeTable& table, const Arrays& arrays, std::size_t count) {
  const std::uint32_t* HWY_RESTRICT lefts = arrays.lefts.get();
  const std::uint32_t* HWY_RESTRICT rights = arrays.rights.get();
  const std::uint32_t* const symbols = arrays.symbols.get();
  std::uint32_t* HWY_RESTRICT tags = arrays.tags.get();
  std::uint32_t* HWY_RESTRICT numbers = arrays.buckets.get();
  std::int32_t* const priorities = arrays.priorities.get();
  const MergeTable::Bucket* const buckets = table.buckets();
  const std::uint32_t spread = table.spread();
  // The compiler vectorizes this loop. It takes whole groups, and the results past `count` are not used.
  for (std::size_t group = 0; group < count; group += kGroup) {
    for (std::size_t i = group; i < group + kGroup; ++i) {
      tags[i] = MergeTable::tag_of(lefts[i], rights[i]);
      numbers[i] = MergeTable::bucket_of(lefts[i], rights[i], spread);
    }
  }
  for (std::size_t i = 0; i < count; ++i) __builtin_prefetch(buckets + numbers[i]);
  const hn::CappedTag<std::uint32_t, MergeTable::kWays + 1> tag;
  for (std::size_t i = 0; i < count; ++i) {
    const MergeTable::Bucket& bucket = buckets[numbers[i]];
    unsigned matches = 1 << MergeTable::kWays;
    for (std::size_t way = 0; way < MergeTable::kWays; way += hn::Lanes(tag)) {
      std::array<std::uint8_t, 8> bits;
      hn::StoreMaskBits(tag, hn::Eq(hn::Load(tag, &bucket.tags[way]), hn::Set(tag, tags[i])), bits.data());
      matches |= unsigned{bits[0]} << way;
    }
    std::int32_t priority = bucket.priorities[std::countr_zero(matches)];
    if (priority == MergeTable::kOverflowed) [[unlikely]]
      priority = table.priority(lefts[i], rights[i]);
    priorities[symbols[i]] = priority;
  }
}

// Finds each word's best merge, and keeps only the words that have one.
HWY_NOINLINE std::size_t choose_merges(const MergeTable& table, const Arrays& arrays, std::size_t count) {
  const hn::CappedTag<std::int32_t, kGroup> tag;
  const std::int32_t* const priorities = arrays.priorities.get();
  Word* const words = arrays.unfinished.get();
  std::int32_t* const choices = arrays.choices.get();
  const auto first_places = hn::Sub(hn::Set(tag, 0xFF), hn::Iota(tag, 0));
  std::size_t kept = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Word word = words[i];
    auto highest = hn::Zero(tag);
    auto places = first_places;
    std::size_t group = 0;
    do {
      for (std::size_t lane = 0; lane < kGroup; lane += hn::Lanes(tag)) {
        highest =
            hn::Max(highest,
                    hn::Or(hn::ShiftLeft<8>(hn::LoadU(tag, priorities + word.first + group + lane)), places));
        places = hn::Sub(places, hn::Set(tag, hn::Lanes(tag)));
      }
    } while ((group += kGroup) < word.size);
    const std::int32_t best = hn::GetLane(hn::MaxOfLanes(tag, highest));
    table.prefetch_result(best >> 8);
    words[kept] = word;
    choices[kept] = best;
    kept += best > 0xFF;
  }
  return kept;
}

// Makes each word's chosen merge, and lists lookups for the new pairs. Returns the number of lookups.
HWY_NOINLINE std::size_t make_merges(const MergeTable& table, const Arrays& arrays, std::size_t count) {
  const Word* const words = arrays.unfinished.get();
  const std::int32_t* const choices = arrays.choices.get();
  std::int32_t* const ids = arrays.ids.get();
  std::int32_t* const priorities = arrays.priorities.get();
  std::uint8_t* const previous = arrays.previous.get();
  std::uint8_t* const next = arrays.next.get();
  std::uint32_t* const lefts = arrays.lefts.get();
  std::uint32_t* const rights = arrays.rights.get();
  std::uint32_t* const symbols = arrays.symbols.get();
  std::size_t lookups = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Word word = words[i];
    const std::size_t first = word.first;
    const std::size_t place = ~choices[i] & 0xFF;
    const std::size_t left = first + place;
    const std::size_t right = first + next[left];
    const std::size_t before = first + std::min<std::size_t>(previous[left], place);
    const std::size_t after_place = next[right];
    const MergeTable::Result result = table.result(ids[left], ids[right], choices[i] >> 8);
    const std::int32_t before_id = ids[before];
    const std::int32_t after_id = ids[first + after_place];
    ids[left] = result.id;
    priorities[before] = priorities[left] = priorities[right] = 0;
    next[left] = after_place;
    // After a word's last symbol, this is unused or is the next word's first symbol, whose link does not
    // count.
    previous[first + after_place] = place;
    // A lookup that is not counted is overwritten.
    lefts[lookups] = before_id;
    rights[lookups] = result.id;
    symbols[lookups] = before;
    lookups += (place != 0) & result.may_follow(before_id);
    lefts[lookups] = result.id;
    rights[lookups] = after_id;
    symbols[lookups] = left;
    lookups += (after_place != word.size) & result.may_precede(after_id);
  }
  return lookups;
}

}  // namespace

void merge_words(const MergeTable& table, const Arrays& arrays, std::size_t count, bool has_priorities) {
  link_symbols(arrays, count);
  if (!has_priorities) look_up(table, arrays, list_pairs(arrays, count));
  while ((count = choose_merges(table, arrays, count)) > 0)
    look_up(table, arrays, make_merges(table, arrays, count));
}

}  // namespace dcp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dcp {

HWY_EXPORT(merge_words);

BatchMerger::BatchMerger(const MergeTable& table, std::size_t max_words) : table_(table) {
  const auto allocate = []<typename T>(Arrays::Owned<T>& array, std::size_t size) {
    array = std::make_unique_for_overwrite<T[]>(size);
  };
  // The room of one more word takes the accesses past the last one.
  const auto allocate_by_symbol = [&](auto&... arrays) {
    (allocate(arrays, (max_words + 1) * (kMaxSymbols + 1)), ...);
  };
  allocate_by_symbol(arrays_.ids, arrays_.priorities, arrays_.previous, arrays_.next);
  allocate_by_symbol(arrays_.lefts, arrays_.rights, arrays_.symbols, arrays_.tags, arrays_.buckets);
  allocate(arrays_.unfinished, max_words);
  allocate(arrays_.choices, max_words);
}

void BatchMerger::merge(bool has_priorities) {
  // In order of size, the loops over a word's groups are easy to predict.
  std::array<std::uint32_t, (kMaxSymbols + 1) / kGroup + 1> starts{};
  for (const Word word : words_) ++starts[groups_of(word.size)];
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
  for (const Word word : words_) arrays_.unfinished[starts[groups_of(word.size)]++] = word;
  HWY_DYNAMIC_DISPATCH(merge_words)(table_, arrays_, words_.size(), has_priorities);
}

}  // namespace dcp
#endif
