// A fixed-size cache from words to their ids, which threads read and add to without locks.
//
// Each word has a record in an arena, which is written once: its WordEntry and, if that is spilled, the word
// and the ids. A hash table of small buckets points to the records. A reader compares the record's word with
// its own, so a race between two writers of one bucket can lose a word but cannot give wrong ids.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <span>
#include <string_view>

#include "dcp/internal/huge_array.h"
#include "tokenizer/cache/word_entry.h"

namespace dcp {

class WordTable {
 public:
  // The place of a record among those that are given to add().
  struct NewRecord {
    std::uint64_t hash;
    std::size_t index;
  };

  // These functions return the parts that follow a spilled entry. At least 32 readable bytes follow each
  // part.
  static const char* word_of(const WordEntry* record) { return reinterpret_cast<const char*>(record + 1); }
  static const char* ids_of(const WordEntry* record) {
    return word_of(record) + record->spilled_sizes().word_bytes;
  }
  // Returns how many entries of the arena a record takes.
  static std::size_t size_of(const WordEntry* record) {
    if (!record->is_spilled()) return 1;
    const WordEntry::Sizes sizes = record->spilled_sizes();
    return 1 + (sizes.word_bytes + sizes.id_bytes + sizeof(WordEntry) - 1) / sizeof(WordEntry);
  }
  static bool is_record_of(const WordEntry* record, WordKey key, std::string_view word) {
    if (!record->is_spilled()) return record->key == key;
    return std::string_view(word_of(record), record->spilled_sizes().word_bytes) == word;
  }

  static std::uint64_t hash_of_short(WordKey key) {
    const __uint128_t product = __uint128_t{key.low ^ 0x9E3779B97F4AC015} * (key.high ^ 0xD6E8FEB86659FD93);
    return (static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64)) *
           0xA0761D6478BD642F;
  }
  // This is the hash of a word of more than WordKey::kMaxWordBytes.
  static std::uint64_t hash_of_long(std::string_view word);

  // The arena holds 2^bits entries, and the table takes 40 bytes for each.
  explicit WordTable(int bits);

  int bits() const { return bits_; }

  void prefetch(std::uint64_t hash) const { __builtin_prefetch(&bucket_of(hash)); }
  // Returns the record that is most likely the word's, without reading it. If the table has none, this is
  // none().
  const WordEntry* guess(std::uint64_t hash) const {
    Bucket& bucket = bucket_of(hash);
    const std::uint64_t matches = bucket.matches(hash);
    return none() +
           (bucket.record(matches | std::uint64_t{0x80} << 8 * (kWays - 1)) & -std::uint32_t{matches != 0});
  }
  // Returns the word's record, or none().
  const WordEntry* find(std::uint64_t hash, WordKey key, std::string_view word) const;
  // This record matches no word.
  const WordEntry* none() const { return arena_.data(); }

  // Returns false, and adds nothing, if the table is full.
  bool add(std::span<const WordEntry> records, std::span<const NewRecord> listed);
  // Adds the words of a smaller table, which may still be in use.
  void add_all(const WordTable& smaller);

 private:
  static constexpr int kWays = 6;
  static constexpr int kEntriesPerBucketBits = 2;

  static std::uint64_t tag_of(std::uint64_t hash) { return std::max<std::uint64_t>(hash & 0xFF, 1); }

  struct alignas(32) Bucket {
    // A byte of each way's hash, which is 0 for a free way. The top byte is the way to replace next.
    std::uint64_t tags;
    std::array<std::uint32_t, kWays> records;

    // Sets the top bit of each way's byte whose tag matches, and rarely of another way's.
    std::uint64_t matches(std::uint64_t hash) {
      constexpr std::uint64_t kOnes = 0x0101'0101'0101;
      const std::uint64_t differences =
          std::atomic_ref(tags).load(std::memory_order_relaxed) ^ tag_of(hash) * kOnes;
      return (differences - kOnes) & ~differences & kOnes << 7;
    }
    // Returns the index in the arena of the first match.
    std::uint32_t record(std::uint64_t matches) {
      return std::atomic_ref(records[std::countr_zero(matches) / 8]).load(std::memory_order_acquire);
    }
  };

  Bucket& bucket_of(std::uint64_t hash) const {
    return buckets_[hash >> (64 + kEntriesPerBucketBits - bits_)];
  }

  const int bits_;
  HugeArray<Bucket> buckets_;
  HugeArray<WordEntry> arena_;
  alignas(64) std::atomic<std::size_t> used_ = 2;  // After none() and its padding.
};

}  // namespace dcp
