// One thread's memory of words and their ids. It grows to a fixed size, and then starts again.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "preprocess/tokenizer/bpe/huge_array.h"

namespace dcp {

class WordCache {
 public:
  static constexpr std::size_t kShortBytes = 16;

  // A short word's bytes, inverted and padded with zeros: UTF-8 has no byte 0xFF, so that shows the length.
  struct Key {
    std::uint64_t low;
    std::uint64_t high;
    bool operator==(const Key& other) const { return ((low ^ other.low) | (high ^ other.high)) == 0; }
  };

  // Up to four ids, with their count in the last byte; or else an offset into the arena and a count.
  struct alignas(16) Ids {
    static constexpr std::uint32_t kInArena = 0x7F;
    std::array<std::int32_t, 4> slots;
    std::uint32_t tag() const { return static_cast<std::uint32_t>(slots[3]) >> 24; }
  };

  struct alignas(32) Entry {
    Key key;  // All zero if the entry is free.
    Ids ids;
  };

  // Where keys belong, as a value that a hot loop can keep in registers.
  struct Homes {
    const Entry* entries;
    int shift;
    const Entry* of(Key key) const {
      const auto product =
          static_cast<unsigned __int128>(key.low ^ 0x9E3700B97F4A7C15) * (key.high ^ 0xD6E8FE006659FD93);
      return entries +
             ((static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64)) >> shift);
    }
  };

  WordCache();

  // Reads kShortBytes whatever the size. A longer word gets a key that no entry has.
  static Key short_key(const char* word, std::size_t size) {
    Key bytes;
    std::memcpy(&bytes, word, sizeof(bytes));
    const Key& mask = kKeyMasks[size <= kShortBytes ? size : 0];
    return {~bytes.low & mask.low, ~bytes.high & mask.high};
  }
  static Key long_key(std::string_view word);

  Homes homes() const { return {entries_.data(), shift_}; }
  const Ids* find(Key key, std::string_view word) const;
  Ids insert(Key key, std::string_view word, std::span<const std::int32_t> ids);
  // The arena may be read a little past the end of these.
  std::span<const std::int32_t> in_arena(const Ids& ids) const {
    return {&arena_[ids.slots[0]], static_cast<std::size_t>(ids.slots[1])};
  }

  // Makes room for `words` of up to `word_bytes` each. Entries may move, and earlier Ids are then void.
  void make_room(std::size_t words, std::size_t word_bytes);

 private:
  static const std::array<Key, kShortBytes + 1> kKeyMasks;

  void allocate(int bits);
  Entry& place_for(Key key);

  HugeArray<Entry> entries_;
  int shift_ = 0;
  std::size_t count_ = 0;
  HugeArray<std::int32_t> arena_;  // Ids that do not fit in an entry; a long word's text follows its ids.
  std::size_t arena_used_ = 0;
};

}  // namespace dcp
