// A fixed-size hash table from words to their ids, which threads read and add to without locks.
// An entry never changes once it is written.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "dcp/internal/huge_array.h"

namespace dcp {

// A short word's bytes, inverted and padded with zeros. UTF-8 has no byte 0xFF, so the zeros show the length,
// and keys with a zero byte before another byte are free for other uses.
struct WordKey {
  static constexpr std::size_t kShortBytes = 16;

  std::uint64_t low;
  std::uint64_t high;

  // Reads kShortBytes whatever the size. A longer word gets a key that no entry has.
  static WordKey if_short(const char* word, std::size_t size) {
    WordKey bytes;
    std::memcpy(&bytes, word, sizeof(bytes));
    const WordKey& mask = kMasks[size <= kShortBytes ? size : 0];
    return {~bytes.low & mask.low, ~bytes.high & mask.high};
  }
  // For a long word this is a hash.
  static WordKey of(std::string_view word);

  bool operator==(const WordKey& other) const { return ((low ^ other.low) | (high ^ other.high)) == 0; }

 private:
  static const std::array<WordKey, kShortBytes + 1> kMasks;
};

// Up to four ids with their count in the last byte, or else the place and count of ids that lie elsewhere.
struct alignas(16) WordIds {
  static constexpr std::size_t kMaxInline = 4;
  static constexpr std::uint64_t kSpilled = 0xFF;
  // Ids that lie elsewhere are copied in groups of this many, so that much must be readable.
  static constexpr std::size_t kGroup = 8;

  std::uint64_t low;
  std::uint64_t high;

  // Reads four ids whatever the count.
  static WordIds inline_ids(const std::int32_t* ids, std::uint64_t count) {
    WordIds packed;
    std::memcpy(&packed, ids, sizeof(packed));
    return {packed.low, (packed.high & ~std::uint64_t{0} >> 8) | count << 56};
  }
  static WordIds spilled_ids(std::span<const std::int32_t> ids) {
    return {std::bit_cast<std::uintptr_t>(ids.data()), ids.size() | kSpilled << 56};
  }

  std::uint64_t tag() const { return high >> 56; }
  std::span<const std::int32_t> spilled() const {
    return {std::bit_cast<const std::int32_t*>(low), static_cast<std::uint32_t>(high)};
  }
};

class WordTable {
 public:
  class alignas(32) Entry {
   public:
    // Read the key first: if it matches, the ids are complete.
    WordKey key() const { return {load(words_[0], __ATOMIC_ACQUIRE), load(words_[1], __ATOMIC_RELAXED)}; }
    WordIds ids() const { return {load(words_[2], __ATOMIC_RELAXED), load(words_[3], __ATOMIC_RELAXED)}; }
    // Only for the one thread that has claimed the entry.
    void set(WordKey key, WordIds ids);
    bool claim();

   private:
    // std::atomic_ref cannot refer to a const object before C++26.
    [[gnu::always_inline]] static std::uint64_t load(const std::uint64_t& word, int order) {
      return __atomic_load_n(&word, order);
    }

    std::array<std::uint64_t, 4> words_;
  };

  // Where keys belong, as a value that a hot loop can keep in registers.
  struct Buckets {
    const Entry* entries;
    int shift;
    const Entry* of(WordKey key) const {
      const std::uint64_t mixed = key.low * 0x9E3779B97F4A7C15 + key.high * 0xD6E8FEB86659FD93;
      return entries + (mixed >> shift);
    }
  };

  explicit WordTable(int bits);
  // A larger table that starts with the entries of `smaller`, which may still be in use.
  WordTable(int bits, const WordTable& smaller);

  int bits() const { return bits_; }
  Buckets buckets() const { return {entries_.data(), 64 - bits_}; }
  std::optional<WordIds> find(WordKey key, std::string_view word) const;

  // Does nothing where there is no room. Four ids must be readable. Report the additions to count_added().
  void add(WordKey key, std::string_view word, std::span<const std::int32_t> ids);
  void count_added(std::size_t words) { count_.fetch_add(words, std::memory_order_relaxed); }
  bool is_overloaded() const { return count_.load(std::memory_order_relaxed) > entries_.size() * 5 / 8; }
  bool is_out_of_space() const;

 private:
  // Ids that do not fit in an entry. A long word's text follows its ids.
  struct Arena;

  std::span<Entry> probe_window(WordKey key) const;

  int bits_;
  HugeArray<Entry> entries_;
  std::shared_ptr<Arena> arena_;
  alignas(64) std::atomic<std::size_t> count_ = 0;
};

}  // namespace dcp
