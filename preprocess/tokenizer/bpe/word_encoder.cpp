#include "preprocess/tokenizer/bpe/word_encoder.h"

#include <algorithm>

#include "preprocess/tokenizer/bpe/long_merger.h"

namespace dcp {
namespace {

using Ids = WordCache::Ids;

constexpr std::uint32_t kUncached = Ids::kInArena - 1;
constexpr std::size_t kCopyIds = 16;

}  // namespace

WordEncoder::WordEncoder(const BpeModel& model) : model_(model), merger_(model, kQueueWords) {}

void WordEncoder::start(TokenBuffer& out) {
  out_ = &out;
  queued_ = 0;
}

void WordEncoder::add_words(const char* text, std::span<const std::uint32_t> ends) {
  std::uint32_t start = 0;
  while (!ends.empty()) {
    if (queued_ == kQueueWords) flush();
    const std::size_t count = std::min(ends.size(), kQueueWords - queued_);
    const WordCache::Homes homes = cache_.homes();
    Queued* const queue = &queue_[queued_];
    std::uint32_t* const sizes = &sizes_[queued_];
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint32_t end = ends[i];
      const WordCache::Key key = WordCache::short_key(text + start, end - start);
      const WordCache::Entry* home = homes.of(key);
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
  given_ids_[queued_] = {{0, 0}, {{id, 0, 0, 1 << 24}}};
  queue_[queued_].key = {0, 0};
  queue_[queued_].home = &given_ids_[queued_];
  ++queued_;
}

void WordEncoder::flush() {
  if (const std::size_t misses = take_hits()) {
    resolve({misses_.data(), misses});
    emit();
    cache_.make_room(kQueueWords, BatchMerger::kMostWordBytes);
  } else {
    emit();
  }
  queued_ = 0;
}

// Frequent words come early and so are at home. Listing the rest needs no branch.
std::size_t WordEncoder::take_hits() {
  const std::size_t count = queued_;
  std::size_t misses = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const WordCache::Entry* home = queue_[i].home;
    misses_[misses] = i;
    misses += home->key != queue_[i].key;
    queue_[i].ids = home->ids;
  }
  return misses;
}

void WordEncoder::resolve(std::span<std::uint16_t> misses) {
  for (const std::uint16_t i : misses) {
    const bool is_short = sizes_[i] <= WordCache::kShortBytes;
    queue_[i].key = is_short ? WordCache::short_key(queue_[i].text, sizes_[i]) : WordCache::long_key(word(i));
    __builtin_prefetch(cache_.homes().of(queue_[i].key) + (is_short ? 1 : 0));
  }
  merger_.clear();
  std::size_t unknown = 0;
  for (const std::uint16_t i : misses) {
    if (const Ids* ids = cache_.find(queue_[i].key, word(i))) {
      queue_[i].ids = *ids;
    } else if (sizes_[i] > BatchMerger::kMostWordBytes) {
      queue_[i].ids = {{0, 0, 0, kUncached << 24}};
    } else if (const std::int32_t id = model_.whole_word_token(word(i), scratch_); id != kNoToken) {
      queue_[i].ids = cache_.insert(queue_[i].key, word(i), {&id, 1});
    } else {
      merger_.add(word(i));
      misses[unknown++] = i;
    }
  }
  merger_.merge();
  std::array<std::int32_t, BatchMerger::kMostWordBytes> ids;
  for (const std::uint16_t i : misses.first(unknown)) {
    queue_[i].ids = cache_.insert(queue_[i].key, word(i), {ids.data(), merger_.take(ids.data())});
  }
}

void WordEncoder::emit() {
  const std::size_t count = queued_;
  const auto room = [&] { return out_->make_room(4 * count + kCopyIds); };
  std::int32_t* out = room();
  for (std::size_t i = 0; i < count; ++i) {
    const Ids& ids = queue_[i].ids;
    const std::uint32_t tag = ids.tag();
    if (tag <= ids.slots.size()) [[likely]] {
      std::memcpy(out, &ids, sizeof(ids));
      reinterpret_cast<std::uint8_t*>(out)[sizeof(ids) - 1] = 0;
      out += tag;
      continue;
    }
    out_->set_end(out);
    if (tag == kUncached) {
      emit_uncached(word(i));
    } else {
      const std::span<const std::int32_t> stored = cache_.in_arena(ids);
      out = out_->make_room(stored.size() + kCopyIds);
      for (std::size_t at = 0; at < stored.size(); at += kCopyIds) {
        std::memcpy(out + at, stored.data() + at, kCopyIds * sizeof(std::int32_t));
      }
      out_->set_end(out + stored.size());
    }
    out = room();
  }
  out_->set_end(out);
}

void WordEncoder::emit_uncached(std::string_view word) {
  if (const std::int32_t id = model_.whole_word_token(word, scratch_); id != kNoToken)
    return out_->push_back(id);
  std::int32_t* const ids = out_->make_room(word.size());
  out_->set_end(ids + merge_long_word(model_.merges(), {ids, model_.to_symbols(word, ids)}));
}

}  // namespace dcp
