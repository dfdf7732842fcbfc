#include "tokenizer/cache/word_table.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

namespace dcp {
namespace {

constexpr std::size_t kArenaIds = 8 << 20;
// A word with this many neighbours is not stored, so no text can make lookups slow.
constexpr std::size_t kMaxProbes = 24;
// Values of a key's low half.
constexpr std::uint64_t kFree = 0;
constexpr std::uint64_t kClaimed = 0x100;

}  // namespace

constinit const std::array<WordKey, WordKey::kShortBytes + 1> WordKey::kMasks = [] noexcept {
  std::array<WordKey, kShortBytes + 1> masks{};
  for (std::size_t size = 1; size <= kShortBytes; ++size) {
    masks[size] = masks[size - 1];
    (size <= 8 ? masks[size].low : masks[size].high) |= std::uint64_t{0xFF} << (size - 1) % 8 * 8;
  }
  masks[0].high = std::uint64_t{0xFF} << 56;  // For long words.
  return masks;
}();

WordKey WordKey::of(std::string_view word) {
  if (word.size() <= kShortBytes) return if_short(word.data(), word.size());
  return {XXH3_64bits(word.data(), word.size()) | 1, word.size() << 8};
}

void WordTable::Entry::set(WordKey key, WordIds ids) {
  std::atomic_ref(words_[1]).store(key.high, std::memory_order_relaxed);
  std::atomic_ref(words_[2]).store(ids.low, std::memory_order_relaxed);
  std::atomic_ref(words_[3]).store(ids.high, std::memory_order_relaxed);
  std::atomic_ref(words_[0]).store(key.low, std::memory_order_release);
}

bool WordTable::Entry::claim() {
  std::uint64_t expected = kFree;
  return std::atomic_ref(words_[0]).compare_exchange_strong(expected, kClaimed, std::memory_order_relaxed);
}

struct WordTable::Arena {
  HugeArray<std::int32_t> ids{kArenaIds};
  alignas(64) std::atomic<std::size_t> used = 0;
};

WordTable::WordTable(int bits)
    : bits_(bits), entries_(std::size_t{1} << bits), arena_(std::make_shared<Arena>()) {}

WordTable::WordTable(int bits, const WordTable& smaller)
    : bits_(bits), entries_(std::size_t{1} << bits), arena_(smaller.arena_), count_(smaller.count_.load()) {
  for (const Entry& old : std::span(smaller.entries_.data(), smaller.entries_.size())) {
    const WordKey key = old.key();
    if (key.low == kFree || key.low == kClaimed) continue;
    const std::span<Entry> near = probe_window(key);
    const auto free = std::ranges::find(near, kFree, [](const Entry& entry) { return entry.key().low; });
    if (free != near.end()) free->set(key, old.ids());
  }
}

std::span<WordTable::Entry> WordTable::probe_window(WordKey key) const {
  const std::size_t home = buckets().of(key) - entries_.data();
  return {&entries_[home], std::min(kMaxProbes, entries_.size() - home)};
}

std::optional<WordIds> WordTable::find(WordKey key, std::string_view word) const {
  for (const Entry& entry : probe_window(key)) {
    const WordKey found = entry.key();
    if (found.low == kFree) break;
    if (found != key) continue;
    const WordIds ids = entry.ids();
    if (word.size() <= WordKey::kShortBytes) return ids;
    if (std::memcmp(std::to_address(ids.spilled().end()), word.data(), word.size()) == 0) return ids;
  }
  return std::nullopt;
}

void WordTable::add(WordKey key, std::string_view word, std::span<const std::int32_t> ids) {
  for (Entry& entry : probe_window(key)) {
    const WordKey found = entry.key();
    if (found == key) return;
    if (found.low != kFree || !entry.claim()) continue;
    const bool is_short = word.size() <= WordKey::kShortBytes;
    if (is_short && ids.size() <= WordIds::kMaxInline)
      return entry.set(key, WordIds::inline_ids(ids.data(), ids.size()));
    // Readers copy whole groups, and must not run into what another thread is writing.
    const std::size_t used = ids.size() + (is_short ? 0 : (word.size() + 3) / 4);
    const std::size_t needed =
        std::max(used, (ids.size() + WordIds::kGroup - 1) / WordIds::kGroup * WordIds::kGroup);
    const std::size_t start = arena_->used.fetch_add(needed, std::memory_order_relaxed);
    if (start + needed > kArenaIds) return;
    std::int32_t* const text = std::ranges::copy(ids, &arena_->ids[start]).out;
    if (!is_short) std::memcpy(text, word.data(), word.size());
    return entry.set(key, WordIds::spilled_ids({&arena_->ids[start], ids.size()}));
  }
}

bool WordTable::is_out_of_space() const { return arena_->used.load(std::memory_order_relaxed) > kArenaIds; }

}  // namespace dcp
