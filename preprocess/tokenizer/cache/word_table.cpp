#include "tokenizer/cache/word_table.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <vector>

namespace dcp {

std::uint64_t WordTable::hash_of_long(std::string_view word) { return XXH3_64bits(word.data(), word.size()); }

WordTable::WordTable(int bits)
    : bits_(bits),
      buckets_(std::size_t{1} << (bits - kEntriesPerBucketBits)),
      arena_(std::size_t{1} << bits) {
  arena_[0].spill({0, 0});
  // A page that is read before it is written is faulted in twice, and older kernels then split the huge page.
  constexpr std::size_t kHugePageBuckets = (2 << 20) / sizeof(Bucket);
  for (std::size_t i = 0; i < buckets_.size(); i += kHugePageBuckets) buckets_[i].tags = 0;
}

const WordEntry* WordTable::find(std::uint64_t hash, WordKey key, std::string_view word) const {
  Bucket& bucket = bucket_of(hash);
  for (std::uint64_t matches = bucket.matches(hash); matches != 0; matches &= matches - 1) {
    const WordEntry* const record = &arena_[bucket.record(matches)];
    if (is_record_of(record, key, word)) return record;
  }
  return none();
}

bool WordTable::add(std::span<const WordEntry> records, std::span<const NewRecord> listed) {
  // One entry of padding keeps a reader of the last record out of the bytes that another thread is writing.
  const std::size_t start = used_.fetch_add(records.size() + 1, std::memory_order_relaxed);
  if (start + records.size() + 1 > arena_.size()) return false;
  std::ranges::copy(records, &arena_[start]);
  for (const NewRecord& record : listed) {
    Bucket& bucket = bucket_of(record.hash);
    const std::uint64_t tags = std::atomic_ref(bucket.tags).load(std::memory_order_relaxed);
    const std::uint64_t way = tags >> 56;
    const std::uint64_t next_way = way + 1 == kWays ? 0 : way + 1;
    const std::uint64_t others = tags & UINT64_MAX >> 8 & ~(std::uint64_t{0xFF} << 8 * way);
    std::atomic_ref(bucket.records[way]).store(start + record.index, std::memory_order_release);
    std::atomic_ref(bucket.tags)
        .store(others | tag_of(record.hash) << 8 * way | next_way << 56, std::memory_order_relaxed);
  }
  return true;
}

void WordTable::add_all(const WordTable& smaller) {
  constexpr std::size_t kBatchWords = 256;
  std::vector<WordEntry> records;
  std::vector<NewRecord> listed;
  for (Bucket& bucket : smaller.buckets_.span()) {
    for (std::uint32_t& way : bucket.records) {
      const WordEntry* const record = &smaller.arena_[std::atomic_ref(way).load(std::memory_order_acquire)];
      if (record == smaller.none()) continue;
      const std::size_t size = record->is_spilled() ? record->spilled_sizes().word_bytes : 0;
      const std::uint64_t hash =
          size > WordKey::kMaxWordBytes ? hash_of_long({word_of(record), size}) : hash_of_short(record->key);
      prefetch(hash);
      listed.push_back({hash, records.size()});
      records.append_range(std::span(record, size_of(record)));
    }
    if (listed.size() < kBatchWords) continue;
    add(records, listed);
    records.clear();
    listed.clear();
  }
  add(records, listed);
}

}  // namespace dcp
