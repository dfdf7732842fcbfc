// Finds word starts 64 bytes at a time.
#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "tokenizer/split/bit_places.h"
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
using SignedTag = hn::RebindToSigned<ByteTag>;
using Bytes = hn::Vec<ByteTag>;

constexpr std::size_t kBlock = 64;

HWY_INLINE auto in_range(Bytes bytes, std::uint8_t first, std::uint8_t last) {
  // The range is moved to the lowest signed values, because x86 compares only signed bytes before AVX-512.
  const SignedTag tag;
  const auto moved =
      hn::BitCast(tag, hn::Add(bytes, hn::Set(ByteTag(), static_cast<std::uint8_t>(0x80 - first))));
  return hn::RebindMask(ByteTag(),
                        hn::Lt(moved, hn::Set(tag, static_cast<std::int8_t>(last - first - 0x7F))));
}

template <typename VectorMask>
HWY_INLINE Mask to_bits(VectorMask mask) {
  Mask bits = 0;
  hn::StoreMaskBits(ByteTag(), hn::RebindMask(ByteTag(), mask), reinterpret_cast<std::uint8_t*>(&bits));
  return bits;
}

// Returns the bytes of a block that pass `test`.
template <typename Test>
HWY_INLINE Mask bytes_where(const std::uint8_t* block, Test test) {
  Mask bits = 0;
  for (std::size_t i = 0; i < kBlock; i += hn::Lanes(ByteTag()))
    bits |= to_bits(test(hn::LoadU(ByteTag(), block + i))) << i;
  return bits;
}

HWY_INLINE Mask bytes_between(const std::uint8_t* block, std::uint8_t first, std::uint8_t last) {
  return bytes_where(block, [=](Bytes bytes) HWY_ATTR { return in_range(bytes, first, last); });
}

template <typename... Chars>
HWY_INLINE Mask bytes_among(const std::uint8_t* block, Chars... members) {
  return bytes_where(block, [=](Bytes bytes) HWY_ATTR {
    auto found = hn::FirstN(ByteTag(), 0);
    ((found = hn::Or(found, hn::Eq(bytes, hn::Set(ByteTag(), members)))), ...);
    return found;
  });
}

HWY_INLINE Mask bytes_with(const std::uint8_t* block, std::uint8_t bits) {
  return bytes_where(block, [=](Bytes bytes) HWY_ATTR {
    return hn::Gt(hn::BitCast(SignedTag(), hn::And(bytes, hn::Set(ByteTag(), bits))), hn::Zero(SignedTag()));
  });
}

HWY_INLINE Mask non_ascii_bytes(const std::uint8_t* block) {
  return bytes_where(block, [](Bytes bytes) HWY_ATTR {
    return hn::Lt(hn::BitCast(SignedTag(), bytes), hn::Zero(SignedTag()));
  });
}

HWY_INLINE Mask first_bits(std::size_t count) { return count >= kBlock ? ~Mask{0} : (Mask{1} << count) - 1; }

HWY_INLINE auto is_ascii_white(Bytes bytes) {
  return hn::Or(in_range(bytes, '\t', '\r'), hn::Eq(bytes, hn::Set(ByteTag(), ' ')));
}

HWY_INLINE Bytes ascii_traits(Bytes bytes) {
  const ByteTag tag;
  Bytes traits = hn::IfThenElseZero(in_range(bytes, '!', '~'), hn::Set(tag, kSymbol));
  traits = hn::IfThenElse(in_range(bytes, 'A', 'Z'), hn::Set(tag, kUpper), traits);
  traits = hn::IfThenElse(in_range(bytes, 'a', 'z'), hn::Set(tag, kLower), traits);
  traits = hn::IfThenElse(in_range(bytes, '0', '9'), hn::Set(tag, kNumber), traits);
  return hn::IfThenElse(is_ascii_white(bytes), hn::Set(tag, kWhite), traits);
}

// Stores the traits of the first `size` bytes, and up to a block more.
void classify(const std::uint8_t* table, const std::uint8_t* text, std::size_t size, std::uint8_t* traits) {
  const ByteTag tag;
  for (std::size_t at = 0; at < size; at += hn::Lanes(tag))
    hn::StoreU(ascii_traits(hn::LoadU(tag, text + at)), tag, traits + at);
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

// Reads the masks that do not depend on traits, and leaves the others empty.
HWY_INLINE masks::Block start_block(std::string_view rest, Mask valid) {
  const auto* text = reinterpret_cast<const std::uint8_t*>(rest.data());
  masks::Block block{};
  block.rest = rest;
  block.valid = valid;
  block.space = valid & bytes_among(text, ' ');
  block.line_break = valid & bytes_among(text, '\n', '\r');
  block.apostrophe = valid & bytes_among(text, '\'');
  block.slash = valid & bytes_among(text, '/');
  return block;
}

// Most blocks are whole and hold only ASCII. They need no traits, and the compiler drops much of their
// arithmetic.
HWY_INLINE masks::Block read_ascii_block(std::string_view rest) {
  const auto* text = reinterpret_cast<const std::uint8_t*>(rest.data());
  masks::Block block = start_block(rest, ~Mask{0});
  block.letter = bytes_where(
      text, [](Bytes bytes) HWY_ATTR { return in_range(hn::Or(bytes, hn::Set(ByteTag(), 0x20)), 'a', 'z'); });
  block.upper = bytes_between(text, 'A', 'Z');
  block.lower = block.letter & ~block.upper;
  block.number = bytes_between(text, '0', '9');
  block.white = block.space | bytes_between(text, '\t', '\r');
  block.symbol = bytes_between(text, '!', '~') & ~block.letter & ~block.number;
  return block;
}

HWY_INLINE masks::Block read_block(std::string_view rest, const std::uint8_t* traits) {
  const auto* text = reinterpret_cast<const std::uint8_t*>(rest.data());
  const Mask valid = first_bits(rest.size());
  masks::Block block = start_block(rest, valid);
  block.continuation = valid & bytes_between(text, 0x80, 0xBF);
  block.non_ascii = valid & non_ascii_bytes(text);
  block.letter = valid & bytes_with(traits, kLetter);
  block.upper = valid & bytes_with(traits, kUpper);
  block.lower = valid & bytes_with(traits, kLower);
  block.mark = valid & bytes_with(traits, kMark);
  block.number = valid & bytes_with(traits, kNumber);
  block.white = valid & bytes_with(traits, kWhite);
  block.symbol = valid & bytes_with(traits, kSymbol);
  block.han_or_kana = valid & bytes_with(traits, kHanOrKana);
  return block;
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
  } else {
    const hn::Rebind<std::uint8_t, decltype(tag)> byte_tag;
    auto first = hn::Set(tag, base);
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kBlock; i += 8) {
      const auto part = static_cast<std::uint8_t>(bits >> i);
      for (std::size_t lane = 0; lane < 8; lane += hn::Lanes(tag))
        hn::StoreU(hn::Add(first, hn::PromoteTo(tag, hn::LoadU(byte_tag, &kBitPlaces[part][lane]))), tag,
                   out + lane);
      out += std::popcount(part);
      first = hn::Add(first, hn::Set(tag, 8));
    }
  }
  return out;
}

// Returns where the words after the block's first one start, as far as the block shows that.
template <Pattern::Family kFamily>
HWY_INLINE Mask sure_starts(const masks::Block& block, const Pattern& pattern) {
  // A start depends on up to one character after the next, so a block's last bytes wait for the next block.
  constexpr Mask kTooLate = ~Mask{0} << (kBlock - 4);
  const masks::Starts found = masks::word_starts<kFamily>(block, pattern);
  const Mask unsure = found.unsure | kTooLate;
  const Mask text_end = block.valid + 1;
  return (found.starts | text_end) & ~Mask{1} & (unsure - 1) & ~unsure;
}

template <Pattern::Family kFamily>
std::size_t split(const Pattern& pattern, std::string_view text, std::uint32_t* ends) {
  // A block that needs traits gets those of its neighbours too, since other scripts come in runs.
  constexpr std::size_t kClassifiedBytes = 512;
  const auto* const bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  alignas(kBlock) std::uint8_t traits[kSplitBytes + 3 * kBlock];
  std::size_t classified = 0;
  std::uint32_t* out = ends;
  for (std::size_t at = 0; at < std::min(text.size(), kSplitBytes);) {
    const std::string_view rest(text.data() + at, text.size() - at);
    Mask sure;
    if (at + kBlock > classified && rest.size() >= kBlock && non_ascii_bytes(bytes + at) == 0) [[likely]] {
      sure = sure_starts<kFamily>(read_ascii_block(rest), pattern);
    } else {
      if (std::min(at + kBlock, text.size()) > classified) {
        classified = std::min({at + kClassifiedBytes, text.size(), kSplitBytes + kBlock});
        classify(traits_for(kFamily), bytes + at, classified - at, traits + at);
      }
      sure = sure_starts<kFamily>(read_block(rest, traits + at), pattern);
    }
    if (sure != 0) [[likely]] {
      out = store_places(sure, at, out);
      at += std::bit_width(sure) - 1;
    } else {
      at += first_word_size(pattern, rest);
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

std::size_t split_by_table(const std::uint8_t* cuts, std::string_view text, std::uint32_t* ends) {
  const auto is_cut = [&](std::size_t at) { return cuts[pair_index(text.data() + at - 1)]; };
  const std::size_t limit = std::min(text.size(), kSplitBytes);
  std::uint32_t* out = ends;
  for (std::size_t block = 1; block < limit; block += kBlock) {
    Mask bits = 0;
#pragma GCC unroll 64
    for (std::size_t i = kBlock; i-- > 0;) bits = 2 * bits + is_cut(block + i);
    out = store_places(bits & first_bits(limit - block), block, out);
  }
  std::size_t at = limit;
  while (at < text.size() && is_cut(at) == 0) ++at;
  *out++ = at;
  return out - ends;
}

}  // namespace dcp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dcp {

HWY_EXPORT(split_by_family);
HWY_EXPORT(split_by_table);

std::size_t split_between_pairs(const std::uint8_t* cuts, std::string_view text, std::uint32_t* ends) {
  return HWY_DYNAMIC_DISPATCH(split_by_table)(cuts, text, ends);
}

std::size_t split_words(const Pattern& pattern, std::string_view text, std::uint32_t* ends) {
  return HWY_DYNAMIC_DISPATCH(split_by_family)(pattern, text, ends);
}

}  // namespace dcp
#endif
