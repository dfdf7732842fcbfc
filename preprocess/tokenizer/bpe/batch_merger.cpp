#include "tokenizer/bpe/batch_merger.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tokenizer/bpe/batch_merger.cpp"
#include <hwy/foreach_target.h>  // Must come before highway.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dcp::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Finds each word's best merge, and keeps only the words that have one. Priorities come in whole sixteens.
std::size_t choose_merges(const std::int32_t* priorities, BatchMerger::Word* words, std::size_t count) {
  const hn::CappedTag<std::int32_t, 16> tag;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const BatchMerger::Word word = words[i];
    auto highest = hn::Zero(tag);
    for (std::uint32_t group = 0; group < word.size; group += 16) {
      for (std::size_t lane = 0; lane < 16; lane += hn::Lanes(tag)) {
        highest = hn::Max(highest, hn::LoadU(tag, priorities + word.first + group + lane));
      }
    }
    const std::int32_t best = hn::GetLane(hn::MaxOfLanes(tag, highest));
    words[kept] = {word.first, word.size, static_cast<std::uint16_t>(~best & 0xFF)};
    kept += best > 0xFF;
  }
  return kept;
}

}  // namespace dcp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dcp {

HWY_EXPORT(choose_merges);

BatchMerger::BatchMerger(const BpeModel& model, std::size_t max_words)
    : model_(model),
      symbols_(std::make_unique_for_overwrite<Symbol[]>(max_words * (kMaxWordBytes + 1))),
      priorities_(std::make_unique_for_overwrite<std::int32_t[]>(max_words * (kMaxWordBytes + 1))),
      lookups_(std::make_unique_for_overwrite<Lookup[]>(max_words * kMaxWordBytes)) {}

inline BatchMerger::Lookup BatchMerger::start_lookup(const MergeTable::View& table, std::uint32_t first,
                                                     std::uint32_t place, std::int32_t left,
                                                     std::int32_t right) {
  const std::uint64_t key = MergeTable::key(left, right);
  const MergeTable::Slot* home = table.home(key);
  __builtin_prefetch(home);
  return {key, home, first + place, place};
}

void BatchMerger::finish_lookups() {
  Symbol* const symbols = symbols_.get();
  std::int32_t* const priorities = priorities_.get();
  for (const Lookup& lookup : std::span(lookups_.get(), lookup_count_)) {
    const MergeTable::Slot* slot = MergeTable::find(lookup.key, lookup.home);
    symbols[lookup.symbol].with_next = slot->result;
    priorities[lookup.symbol] = slot->priority << 8 | static_cast<std::int32_t>(~lookup.place & 0xFF);
  }
  lookup_count_ = 0;
}

void BatchMerger::clear() {
  words_.clear();
  taken_ = lookup_count_ = symbol_count_ = 0;
}

void BatchMerger::add(std::string_view word) {
  std::array<std::int32_t, kMaxWordBytes + 1> ids;
  const auto size = static_cast<std::uint32_t>(model_.to_symbols(word, ids.data()) - ids.data());
  ids[size] = kNoToken;
  add_symbols(ids.data(), size);
}

void BatchMerger::add_token(std::int32_t id) { add_symbols(std::array{id, kNoToken}.data(), 1); }

void BatchMerger::add_symbols(const std::int32_t* ids, std::uint32_t size) {
  const MergeTable::View table = model_.merges().view();
  const std::uint32_t first = symbol_count_;
  Symbol* const symbols = &symbols_[first];
  Lookup* const lookups = &lookups_[lookup_count_];
  for (std::uint32_t i = 0; i < size; ++i) {
    symbols[i] = {ids[i], kNoToken, static_cast<std::uint8_t>(i - 1), static_cast<std::uint8_t>(i + 1)};
    lookups[i] = start_lookup(table, first, i, ids[i], ids[i + 1]);
  }
  symbols[size] = {kNoToken, kNoToken, static_cast<std::uint8_t>(size - 1), 0};
  symbols[0].previous = size;
  lookup_count_ += size;
  symbol_count_ += size / 16 * 16 + 16;
  std::fill_n(&priorities_[symbol_count_ - 16], 16, 0);
  words_.push_back({first, static_cast<std::uint16_t>(size), 0});
}

void BatchMerger::merge() {
  const MergeTable::View table = model_.merges().view();
  unfinished_ = words_;
  for (std::size_t count = unfinished_.size(); count > 0;) {
    finish_lookups();
    count = HWY_DYNAMIC_DISPATCH(choose_merges)(priorities_.get(), unfinished_.data(), count);
    Symbol* const all_symbols = symbols_.get();
    std::int32_t* const priorities = priorities_.get();
    Lookup* lookup = lookups_.get();
    for (const Word word : std::span(unfinished_.data(), count)) {
      Symbol* const symbols = all_symbols + word.first;
      const Symbol left = symbols[word.best];
      const std::uint8_t next = symbols[left.next].next;
      symbols[word.best].id = left.with_next;
      symbols[word.best].next = next;
      symbols[next].previous = word.best;
      priorities[word.first + left.next] = 0;
      *lookup++ = start_lookup(table, word.first, left.previous, symbols[left.previous].id, left.with_next);
      *lookup++ = start_lookup(table, word.first, word.best, left.with_next, symbols[next].id);
    }
    lookup_count_ = 2 * count;
  }
}

std::int32_t* BatchMerger::take(std::int32_t* out) {
  const Word word = words_[taken_++];
  const Symbol* const symbols = &symbols_[word.first];
  for (std::uint32_t place = 0; place != word.size; place = symbols[place].next) *out++ = symbols[place].id;
  return out;
}

}  // namespace dcp
#endif
