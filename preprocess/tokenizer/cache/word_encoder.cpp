#include "tokenizer/cache/word_encoder.h"

#include <algorithm>
#include <utility>

namespace dcp {
namespace {

constexpr std::uint64_t kUncached = WordIds::kSpilled - 1;

}  // namespace

WordEncoder::WordEncoder(std::unique_ptr<Segmenter> segmenter, std::shared_ptr<WordCache> cache)
    : segmenter_(std::move(segmenter)), cache_(std::move(cache)) {
  cache_->renew(table_);
}

void WordEncoder::start(TokenBuffer& out) {
  out_ = &out;
  queued_ = 0;
}

void WordEncoder::add_words(const char* text, std::span<const std::uint32_t> ends) {
  std::uint32_t start = 0;
  while (!ends.empty()) {
    if (queued_ == kQueueWords) flush();
    const std::size_t count = std::min(ends.size(), kQueueWords - queued_);
    const WordTable::Buckets buckets = table_->buckets();
    Queued* const queue = &queue_[queued_];
    std::uint32_t* const sizes = &sizes_[queued_];
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint32_t end = ends[i];
      const WordKey key = WordKey::if_short(text + start, end - start);
      const WordTable::Entry* home = buckets.of(key);
      __builtin_prefetch(home);
      queue[i].key = key;
      queue[i].home = home;
      queue[i].text = text + start;
      sizes[i] = end - start;
      start = end;
    }
    queued_ += count;
    ends = ends.subspan(count);
  }
}

void WordEncoder::add_id(std::int32_t id) {
  if (queued_ == kQueueWords) flush();
  given_ids_[queued_].set({}, WordIds::inline_ids(std::array{id, 0, 0, 0}.data(), 1));
  queue_[queued_].key = {};
  queue_[queued_].home = &given_ids_[queued_];
  ++queued_;
}

void WordEncoder::flush() {
  const std::size_t unknown = probe_misses({misses_.data(), take_hits()});
  if (unknown > 0) encode_new_words({misses_.data(), unknown});
  emit();
  queued_ = 0;
  if (unknown > 0) cache_->renew(table_);
}

// Frequent words come early and so are at home. Listing the rest needs no branch.
std::size_t WordEncoder::take_hits() {
  const std::size_t count = queued_;
  std::size_t misses = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const WordTable::Entry* home = queue_[i].home;
    misses_[misses] = i;
    misses += home->key() != queue_[i].key;
    queue_[i].ids = home->ids();
  }
  return misses;
}

// Finds long words and those away from home, and leaves the unknown ones listed.
std::size_t WordEncoder::probe_misses(std::span<std::uint16_t> misses) {
  for (const std::uint16_t i : misses) {
    queue_[i].key = WordKey::of(word(i));
    const WordTable::Entry* home = table_->buckets().of(queue_[i].key);
    __builtin_prefetch(home);
    __builtin_prefetch(home + 2);
  }
  std::size_t unknown = 0;
  for (const std::uint16_t i : misses) {
    if (sizes_[i] > Segmenter::kMaxBatchWordBytes) {
      queue_[i].ids = {0, kUncached << 56};
    } else if (const std::optional<WordIds> ids = table_->find(queue_[i].key, word(i))) {
      queue_[i].ids = *ids;
    } else {
      misses[unknown++] = i;
    }
  }
  return unknown;
}

void WordEncoder::encode_new_words(std::span<std::uint16_t> unknown) {
  for (std::size_t n = 0; n < unknown.size(); ++n) new_words_[n] = word(unknown[n]);
  new_ids_.truncate(0);
  segmenter_->encode_batch({new_words_.data(), unknown.size()}, new_ids_, new_id_ends_.data());
  new_ids_.make_room(WordIds::kGroup);  // Ids are read in whole groups.
  const std::int32_t* const all_ids = new_ids_.ids().data();
  const std::int32_t* end = all_ids;
  for (std::size_t n = 0; n < unknown.size(); ++n) {
    const std::uint16_t i = unknown[n];
    const std::int32_t* const start = std::exchange(end, all_ids + new_id_ends_[n]);
    const std::span<const std::int32_t> ids(start, end);
    table_->add(queue_[i].key, word(i), ids);
    queue_[i].ids = ids.size() <= WordIds::kMaxInline ? WordIds::inline_ids(start, ids.size())
                                                      : WordIds::spilled_ids(ids);
  }
  table_->count_added(unknown.size());
}

void WordEncoder::emit() {
  const std::size_t count = queued_;
  const auto room = [&] { return out_->make_room(WordIds::kMaxInline * count); };
  std::int32_t* out = room();
  for (std::size_t i = 0; i < count; ++i) {
    const WordIds& ids = queue_[i].ids;
    const std::uint64_t tag = ids.tag();
    if (tag <= WordIds::kMaxInline) [[likely]] {
      std::memcpy(out, &ids, sizeof(ids));
      reinterpret_cast<std::uint8_t*>(out)[sizeof(ids) - 1] = 0;
      out += tag;
      continue;
    }
    out_->set_end(out);
    if (tag == kUncached) {
      segmenter_->encode(word(i), *out_);
    } else {
      const std::span<const std::int32_t> stored = ids.spilled();
      out = out_->make_room(stored.size() + WordIds::kGroup);
      for (std::size_t at = 0; at < stored.size(); at += WordIds::kGroup) {
        std::memcpy(out + at, stored.data() + at, WordIds::kGroup * sizeof(std::int32_t));
      }
      out_->set_end(out + stored.size());
    }
    out = room();
  }
  out_->set_end(out);
}

}  // namespace dcp
