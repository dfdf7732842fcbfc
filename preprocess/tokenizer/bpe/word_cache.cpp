#include "preprocess/tokenizer/bpe/word_cache.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <utility>

namespace dcp {
namespace {

// 1 MB of entries at first and 64 MB at most, with 16 MB for the arena.
constexpr int kFirstBits = 15;
constexpr int kMostBits = 21;
constexpr std::size_t kArenaIds = 4 << 20;
// Past this many neighbours a new word replaces an old one, so no text can make lookups slow.
constexpr std::size_t kMostProbes = 16;

constexpr WordCache::Key kFree = {0, 0};

}  // namespace

constinit const std::array<WordCache::Key, WordCache::kShortBytes + 1> WordCache::kKeyMasks = [] {
  std::array<Key, kShortBytes + 1> masks{};
  for (std::size_t size = 1; size <= kShortBytes; ++size) {
    masks[size] = masks[size - 1];
    (size <= 8 ? masks[size].low : masks[size].high) |= std::uint64_t{0xFF} << (size - 1) % 8 * 8;
  }
  masks[0].high = std::uint64_t{0xFF} << 56;  // For long words: neither free, nor short, nor a long_key().
  return masks;
}();

WordCache::WordCache() : arena_(kArenaIds) { allocate(kFirstBits); }

void WordCache::allocate(int bits) {
  entries_ = HugeArray<Entry>((std::size_t{1} << bits) + kMostProbes);
  shift_ = 64 - bits;
}

WordCache::Key WordCache::long_key(std::string_view word) {
  // No short key has a zero byte before another byte.
  return {XXH3_64bits(word.data(), word.size()), word.size() << 8};
}

const WordCache::Ids* WordCache::find(Key key, std::string_view word) const {
  for (const Entry& entry : std::span(homes().of(key), kMostProbes)) {
    if (entry.key == kFree) break;
    if (entry.key != key) continue;
    if (word.size() <= kShortBytes) return &entry.ids;
    const std::span<const std::int32_t> ids = in_arena(entry.ids);
    return std::memcmp(ids.data() + ids.size(), word.data(), word.size()) == 0 ? &entry.ids : nullptr;
  }
  return nullptr;
}

WordCache::Entry& WordCache::place_for(Key key) {
  Entry* entry = &entries_[homes().of(key) - entries_.data()];
  for (const Entry* last = entry + kMostProbes - 1; entry < last && entry->key != kFree && entry->key != key;)
    ++entry;
  return *entry;
}

WordCache::Ids WordCache::insert(Key key, std::string_view word, std::span<const std::int32_t> ids) {
  Ids stored{};
  if (word.size() <= kShortBytes && ids.size() <= stored.slots.size()) {
    for (std::size_t i = 0; i < stored.slots.size(); ++i) stored.slots[i] = i < ids.size() ? ids[i] : 0;
    stored.slots[3] |= static_cast<std::int32_t>(ids.size() << 24);
  } else {
    stored.slots = {static_cast<std::int32_t>(arena_used_), static_cast<std::int32_t>(ids.size()), 0,
                    Ids::kInArena << 24};
    std::ranges::copy(ids, &arena_[arena_used_]);
    arena_used_ += ids.size();
    if (word.size() > kShortBytes) {
      std::memcpy(&arena_[arena_used_], word.data(), word.size());
      arena_used_ += (word.size() + 3) / 4;
    }
  }
  Entry& entry = place_for(key);
  count_ += entry.key == kFree;
  entry = {key, stored};
  return stored;
}

void WordCache::make_room(std::size_t words, std::size_t word_bytes) {
  const int bits = 64 - shift_;
  const bool crowded = count_ + words > entries_.size() / 2;
  if (arena_used_ + words * 2 * word_bytes > arena_.size() || (crowded && bits == kMostBits)) {
    std::fill_n(entries_.data(), entries_.size(), Entry{});
    count_ = arena_used_ = 0;
  } else if (crowded) {
    const HugeArray<Entry> old = std::move(entries_);
    allocate(bits + 2);
    for (const Entry& entry : std::span(old.data(), old.size())) {
      if (entry.key != kFree) place_for(entry.key) = entry;
    }
  }
}

}  // namespace dcp
