#include "tokenizer/cache/recent_words.h"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tokenizer/cache/recent_words.cpp"
#include <hwy/foreach_target.h>  // Must come before highway.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dcp::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Lookup = RecentWords::Lookup;
using KeyTag = hn::FixedTag<std::uint32_t, 4>;
using KeyBytesTag = hn::FixedTag<std::uint8_t, 16>;
using NumberTag = hn::CappedTag<std::uint32_t, 16>;

template <typename T>
HWY_INLINE hn::Vec<KeyTag> load_key(const T* bytes) {
  return hn::BitCast(KeyTag(), hn::LoadU(KeyBytesTag(), reinterpret_cast<const std::uint8_t*>(bytes)));
}

HWY_INLINE void make_keys(const char* text, const std::uint32_t* bounds, std::size_t count, WordKey* keys) {
  // A word of n bytes takes its padding from offset 16 - n.
  alignas(32) static constexpr std::array<std::uint64_t, 4> kRamp = {0, 0, UINT64_MAX, UINT64_MAX};
  const NumberTag tag;
  std::array<std::uint32_t, RecentWords::kMaxWords> offsets;
  for (std::size_t i = 0; i < count; i += hn::Lanes(tag)) {
    const auto sizes = hn::Sub(hn::LoadU(tag, bounds + i + 1), hn::LoadU(tag, bounds + i));
    hn::StoreU(hn::Sub(hn::Set(tag, 16), hn::Min(sizes, hn::Set(tag, 16))), tag, &offsets[i]);
  }
#pragma GCC unroll 8
  for (std::size_t i = 0; i < count; ++i) {
    const auto padding = load_key(reinterpret_cast<const char*>(kRamp.data()) + offsets[i]);
    hn::Store(hn::Or(load_key(text + bounds[i]), padding), KeyTag(),
              reinterpret_cast<std::uint32_t*>(keys + i));
  }
}

HWY_INLINE void find_slots(const WordKey* keys, std::size_t count, std::uint32_t* slots) {
  const NumberTag tag;
  for (std::size_t i = 0; i < count; i += hn::Lanes(tag)) {
    hn::Vec<NumberTag> a, b, c, d;
    hn::LoadInterleaved4(tag, reinterpret_cast<const std::uint32_t*>(keys + i), a, b, c, d);
    const auto sum =
        hn::Add(hn::Add(hn::Mul(a, hn::Set(tag, 0x9E3779B1)), hn::Mul(b, hn::Set(tag, 0x85EBCA77))),
                hn::Add(hn::Mul(c, hn::Set(tag, 0xC2B2AE3D)), hn::Mul(d, hn::Set(tag, 0x27D4EB2F))));
    static_assert(sizeof(WordEntry) == 1 << 5);
    hn::StoreU(hn::ShiftLeft<5>(hn::ShiftRight<32 - RecentWords::kBits>(sum)), tag, slots + i);
  }
}

HWY_INLINE void list_missing(std::size_t count, Lookup& lookup) {
  const hn::CappedTag<std::uint8_t, 64> tag;
  std::uint16_t* out = lookup.missing.data();
  for (std::size_t first = 0; first < count; first += 64) {
    std::uint64_t found = 0;
    for (std::size_t i = 0; i < 64; i += hn::Lanes(tag)) {
      std::uint64_t bits = 0;
      hn::StoreMaskBits(tag, hn::Eq(hn::LoadU(tag, &lookup.matches[first + i]), hn::Set(tag, 0xF)),
                        reinterpret_cast<std::uint8_t*>(&bits));
      found |= bits << i;
    }
    std::uint64_t missing = ~found & UINT64_MAX >> (64 - std::min<std::size_t>(count - first, 64));
    // In groups, so that the loop's count is easy to predict.
    std::uint16_t* const end = out + std::popcount(missing);
    while (out < end) {
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i, missing &= missing - 1) *out++ = first + std::countr_zero(missing);
    }
    out = end;
  }
  lookup.missing_count = out - lookup.missing.data();
}

}  // namespace

std::size_t look_up_recent(const char* table, const char* text, std::span<const std::uint32_t> bounds,
                           char* out, std::size_t place, Lookup& lookup) {
  constexpr std::size_t kAhead = 64;
  static_assert(kAhead <= RecentWords::kPadding);
  const std::size_t count = bounds.size() - 1;
  // The first entries arrive while the other words are hashed.
  const std::size_t early = std::min(count, kAhead);
  make_keys(text, bounds.data(), early, lookup.keys.data());
  find_slots(lookup.keys.data(), early, lookup.slots.data());
#pragma GCC unroll 8
  for (std::size_t i = 0; i < early; ++i) __builtin_prefetch(table + lookup.slots[i]);
  make_keys(text, &bounds[early], count - early, &lookup.keys[early]);
  find_slots(&lookup.keys[early], count - early, &lookup.slots[early]);
  const auto without_size = load_key(std::array<std::uint64_t, 2>{UINT64_MAX, UINT64_MAX >> 8}.data());
#pragma GCC unroll 8
  for (std::size_t i = 0; i < count; ++i) {
    __builtin_prefetch(table + lookup.slots[i + kAhead]);
    const char* const entry = table + lookup.slots[i];
    const std::size_t size = static_cast<std::uint8_t>(entry[sizeof(WordEntry) - 1]);
    const auto ids = hn::And(load_key(entry + sizeof(WordKey)), without_size);
    std::array<std::uint8_t, 8> matches;
    hn::StoreMaskBits(KeyTag(), hn::Eq(load_key(entry), load_key(&lookup.keys[i])), matches.data());
    hn::StoreU(hn::BitCast(KeyBytesTag(), ids), KeyBytesTag(), reinterpret_cast<std::uint8_t*>(out + place));
    lookup.matches[i] = matches[0];
    lookup.places[i] = place;
    place += size;
  }
  lookup.places[count] = place;
  list_missing(count, lookup);
  return place;
}

}  // namespace dcp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dcp {

HWY_EXPORT(look_up_recent);

// An unused entry would pass for a word of zero bytes, whose slot is 0. No word has a byte after its padding.
RecentWords::RecentWords() { put(0, {.key = {0xFF, 0}, .ids = {}}); }

std::size_t RecentWords::look_up(const char* text, std::span<const std::uint32_t> bounds, char* out,
                                 std::size_t place, Lookup& lookup) const {
  return HWY_DYNAMIC_DISPATCH(look_up_recent)(table_.data(), text, bounds, out, place, lookup);
}

}  // namespace dcp
#endif
