// One encoder's most recent short words and their ids, in a direct-mapped table. More than nine words in ten
// are found here, by vector code that has no branches. It belongs to one thread at a time.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "dcp/internal/huge_array.h"
#include "tokenizer/cache/word_entry.h"

namespace dcp {

class RecentWords {
 public:
  static constexpr std::size_t kMaxWords = 512;  // In one call of look_up().
  static constexpr std::size_t kPadding = 64;
  static constexpr int kBits = 16;

  // What look_up() found out about each word.
  struct Lookup {
    alignas(64) std::array<WordKey, kMaxWords> keys;
    std::array<std::uint32_t, kMaxWords + kPadding> slots;  // They count bytes, which spares a shift.
    std::array<std::uint16_t, kMaxWords + 1>
        places;                                   // Where each word's ids start in the output, and the end.
    std::array<std::uint8_t, kMaxWords> matches;  // A bit for each quarter of the key that the entry has too.
    std::array<std::uint16_t, kMaxWords + kPadding> missing;  // The words that the table lacks.
    std::size_t missing_count;
  };

  RecentWords();

  // Looks up the words of `text` that lie between these offsets. The offsets need kPadding bytes after them,
  // and the text needs kTextPadding. Stores the words' ids from `out + place` on, and returns the place after
  // them. A missing word gets another word's ids, which the caller must skip. Each word needs
  // WordEntry::kIdBytes of room, and places must stay below 2^16.
  std::size_t look_up(const char* text, std::span<const std::uint32_t> bounds, char* out, std::size_t place,
                      Lookup& lookup) const;

  // The entry must not be spilled.
  void put(std::uint32_t slot, const WordEntry& entry) { std::memcpy(&table_[slot], &entry, sizeof(entry)); }

 private:
  HugeArray<char> table_{sizeof(WordEntry) << kBits};
};

}  // namespace dcp
