// A word and its ids, as both levels of the word cache hold them.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace dcp {

// A word's first 16 bytes, padded with 0xFF. UTF-8 has no such byte, so the key of a shorter word is unique.
struct alignas(16) WordKey {
  static constexpr std::size_t kMaxWordBytes = 15;

  std::uint64_t low;
  std::uint64_t high;

  bool operator==(const WordKey& other) const { return ((low ^ other.low) | (high ^ other.high)) == 0; }
};

// The cache holds ids as bytes: 2 for each id if the whole vocabulary fits, and otherwise 4.
struct alignas(32) WordEntry {
  static constexpr std::size_t kIdBytes = 16;
  static constexpr std::uint8_t kSpilled = 0xFF;

  WordKey key;
  // The last byte holds the size of the ids, and reads as zero. That is right for the top byte of a 32-bit
  // id. If the word or its ids do not fit, the last byte is kSpilled and the first bytes hold the sizes of
  // both.
  std::array<char, kIdBytes> ids;

  std::uint8_t id_bytes() const { return static_cast<std::uint8_t>(ids.back()); }
  bool is_spilled() const { return id_bytes() == kSpilled; }

  struct Sizes {
    std::uint64_t id_bytes;
    std::uint32_t word_bytes;
  };
  Sizes spilled_sizes() const {
    Sizes sizes;
    std::memcpy(&sizes, ids.data(), sizeof(sizes));
    return sizes;
  }
  void spill(Sizes sizes) {
    std::memcpy(ids.data(), &sizes, sizeof(sizes));
    ids.back() = static_cast<char>(kSpilled);
  }
};

// Copies whole blocks, at least one, so that a small size costs no branch. Returns the end of the `size`
// bytes.
template <std::size_t kBlockBytes>
char* copy_blocks(const char* from, std::size_t size, char* to) {
  std::size_t at = 0;
  do std::memcpy(to + at, from + at, kBlockBytes);
  while ((at += kBlockBytes) < size);
  return to + size;
}

}  // namespace dcp
