// Finds word starts 64 bytes at a time.
#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "tokenizer/split/pattern.h"
#include "tokenizer/split/word_starts.h"
#include "tokenizer/unicode/tables.h"
#include "tokenizer/unicode/utf8.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tokenizer/split/vector_split.cpp"
#include <hwy/foreach_target.h>  // Must come before highway.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dcp::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using namespace unicode;
using masks::Mask;
using ByteTag = hn::CappedTag<std::uint8_t, 64>;
using Bytes = hn::Vec<ByteTag>;

constexpr std::size_t kBlock = 64;

HWY_INLINE auto in_range(Bytes bytes, std::uint8_t first, std::uint8_t last) {
  return hn::Lt(hn::Sub(bytes, hn::Set(ByteTag(), first)), hn::Set(ByteTag(), last - first + 1));
}

template <typename VectorMask>
HWY_INLINE Mask to_bits(VectorMask mask) {
  Mask bits = 0;
  hn::StoreMaskBits(ByteTag(), mask, reinterpret_cast<std::uint8_t*>(&bits));
  return bits;
}

HWY_INLINE Mask bytes_between(const std::uint8_t* block, std::uint8_t first, std::uint8_t last) {
  Mask bits = 0;
  for (std::size_t i = 0; i < kBlock; i += hn::Lanes(ByteTag())) {
    const Bytes bytes = hn::LoadU(ByteTag(), block + i);
    bits |= to_bits(first == last ? hn::Eq(bytes, hn::Set(ByteTag(), first)) : in_range(bytes, first, last))
            << i;
  }
  return bits;
}

HWY_INLINE Mask bytes_with(const std::uint8_t* block, Trait trait) {
  Mask bits = 0;
  for (std::size_t i = 0; i < kBlock; i += hn::Lanes(ByteTag())) {
    bits |= to_bits(hn::TestBit(hn::LoadU(ByteTag(), block + i), hn::Set(ByteTag(), trait))) << i;
  }
  return bits;
}

HWY_INLINE Mask first_bits(std::size_t count) { return count >= kBlock ? ~Mask{0} : (Mask{1} << count) - 1; }

HWY_INLINE Bytes ascii_traits(Bytes bytes) {
  const ByteTag tag;
  Bytes traits = hn::IfThenElseZero(in_range(bytes, '!', '~'), hn::Set(tag, kSymbol));
  traits = hn::IfThenElse(in_range(bytes, 'A', 'Z'), hn::Set(tag, kUpper), traits);
  traits = hn::IfThenElse(in_range(bytes, 'a', 'z'), hn::Set(tag, kLower), traits);
  traits = hn::IfThenElse(in_range(bytes, '0', '9'), hn::Set(tag, kNumber), traits);
  const auto white = hn::Or(in_range(bytes, '\t', '\r'), hn::Eq(bytes, hn::Set(tag, ' ')));
  return hn::IfThenElse(white, hn::Set(tag, kWhite), traits);
}

// Stores the traits of the first `size` bytes, and up to a block more.
void classify(Pattern::Family family, const std::uint8_t* text, std::size_t size, std::uint8_t* traits) {
  const ByteTag tag;
  Bytes seen = hn::Zero(tag);
  for (std::size_t at = 0; at < size; at += hn::Lanes(tag)) {
    const Bytes bytes = hn::LoadU(tag, text + at);
    hn::StoreU(ascii_traits(bytes), tag, traits + at);
    seen = hn::Or(seen, bytes);
  }
  if (hn::AllFalse(tag, hn::TestBit(seen, hn::Set(tag, 0x80)))) return;
  const std::uint8_t* table = traits_for(family);
  for (std::size_t block = 0; block < size; block += kBlock) {
    Mask leads = bytes_between(text + block, 0xC0, 0xFF) & first_bits(size - block);
    for (; leads != 0; leads &= leads - 1) {
      const std::size_t at = block + std::countr_zero(leads);
      const utf8::Char c = utf8::decode(reinterpret_cast<const char*>(text + at));
      const std::uint16_t twice = table[c.code] * 0x101;
      std::memcpy(traits + at, &twice, 2);
      std::memcpy(traits + at + c.size - 2, &twice, 2);
    }
  }
}

HWY_INLINE masks::Block read_block(std::string_view rest, const std::uint8_t* traits) {
  const auto* text = reinterpret_cast<const std::uint8_t*>(rest.data());
  const Mask valid = first_bits(rest.size());
  const Mask upper = valid & bytes_with(traits, kUpper);
  const Mask lower = valid & bytes_with(traits, kLower);
  return {.rest = rest,
          .valid = valid,
          .continuation = valid & bytes_between(text, 0x80, 0xBF),
          .non_ascii = valid & bytes_between(text, 0x80, 0xFF),
          .letter = upper | lower,
          .upper = upper,
          .lower = lower,
          .mark = valid & bytes_with(traits, kMark),
          .number = valid & bytes_with(traits, kNumber),
          .white = valid & bytes_with(traits, kWhite),
          .symbol = valid & bytes_with(traits, kSymbol),
          .han_or_kana = valid & bytes_with(traits, kHanOrKana),
          .space = valid & bytes_between(text, ' ', ' '),
          .line_break = valid & (bytes_between(text, '\n', '\n') | bytes_between(text, '\r', '\r')),
          .apostrophe = valid & bytes_between(text, '\'', '\''),
          .slash = valid & bytes_between(text, '/', '/')};
}

// Stores `base` plus the place of each set bit, and may write up to a block past them.
HWY_INLINE std::uint32_t* store_places(Mask bits, std::uint32_t base, std::uint32_t* out) {
  const hn::CappedTag<std::uint32_t, 16> tag;
  if constexpr (hn::MaxLanes(tag) >= 16) {
    auto places = hn::Add(hn::Iota(tag, 0), hn::Set(tag, base));
    for (std::size_t i = 0; i < kBlock; i += hn::Lanes(tag)) {
      const Mask part = (bits >> i) & first_bits(hn::Lanes(tag));
      hn::StoreU(hn::CompressBits(places, reinterpret_cast<const std::uint8_t*>(&part)), tag, out);
      out += std::popcount(part);
      places = hn::Add(places, hn::Set(tag, hn::Lanes(tag)));
    }
    return out;
  } else {
    // In groups, so that the loop's count is easy to predict.
    std::uint32_t* const end = out + std::popcount(bits);
    while (out < end) {
      for (int i = 0; i < 10; ++i, bits &= bits - 1) *out++ = base + std::countr_zero(bits);
    }
    return end;
  }
}

template <Pattern::Family kFamily>
std::size_t split(const Pattern& pattern, std::string_view text, std::uint32_t* ends) {
  // A start depends on up to one character after the next, so a block's last bytes wait for the next block.
  constexpr Mask kTooLate = ~Mask{0} << (kBlock - 4);
  alignas(kBlock) std::uint8_t traits[kSplitBytes + 3 * kBlock];
  classify(kFamily, reinterpret_cast<const std::uint8_t*>(text.data()),
           std::min(text.size(), kSplitBytes + kBlock), traits);

  std::uint32_t* out = ends;
  for (std::size_t at = 0; at < std::min(text.size(), kSplitBytes);) {
    const masks::Block block = read_block({text.data() + at, text.size() - at}, traits + at);
    const masks::Starts found = masks::word_starts<kFamily>(block, pattern);
    const Mask unsure = found.unsure | kTooLate;
    const Mask text_end = block.valid + 1;
    const Mask sure = (found.starts | text_end) & ~Mask{1} & (unsure - 1) & ~unsure;
    if (sure != 0) [[likely]] {
      out = store_places(sure, at, out);
      at += std::bit_width(sure) - 1;
    } else {
      at += first_word_size(pattern, block.rest);
      *out++ = at;
    }
  }
  return out - ends;
}

}  // namespace

std::size_t split_by_family(const Pattern& pattern, std::string_view text, std::uint32_t* ends) {
  switch (pattern.family) {
    case Pattern::kGpt2:
      return split<Pattern::kGpt2>(pattern, text, ends);
    case Pattern::kCl100k:
      return split<Pattern::kCl100k>(pattern, text, ends);
    case Pattern::kO200k:
      return split<Pattern::kO200k>(pattern, text, ends);
    case Pattern::kKimi:
      return split<Pattern::kKimi>(pattern, text, ends);
    case Pattern::kDeepSeek:
      return split<Pattern::kDeepSeek>(pattern, text, ends);
    case Pattern::kWhitespace:
      return split<Pattern::kWhitespace>(pattern, text, ends);
    case Pattern::kBert:
      return split<Pattern::kBert>(pattern, text, ends);
    case Pattern::kSpace:
      return split<Pattern::kSpace>(pattern, text, ends);
  }
  std::unreachable();
}

}  // namespace dcp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dcp {

HWY_EXPORT(split_by_family);

std::size_t split_words(const Pattern& pattern, std::string_view text, std::uint32_t* ends) {
  return HWY_DYNAMIC_DISPATCH(split_by_family)(pattern, text, ends);
}

}  // namespace dcp
#endif
