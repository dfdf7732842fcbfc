#include "input/json/json_string.h"

#include <array>
#include <bit>
#include <charconv>
#include <optional>

#include "tokenizer/split/bit_places.h"

#ifndef HWY_WANT_AVX3_DL
#define HWY_WANT_AVX3_DL  // For its byte compression.
#endif
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "input/json/json_string.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dcp::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Bytes = hn::CappedTag<std::uint8_t, 64>;
using Vector = hn::Vec<Bytes>;

// One bit for each byte of a block.
using Bits = std::uint64_t;
constexpr std::size_t kBlockBytes = 64;

HWY_INLINE Vector all(std::uint8_t value) { return hn::Set(Bytes(), value); }

HWY_INLINE Bits to_bits(hn::Mask<Bytes> mask, std::size_t first_byte) {
  Bits bits = 0;
  hn::StoreMaskBits(Bytes(), mask, reinterpret_cast<std::uint8_t*>(&bits));
  return bits << first_byte;
}

HWY_INLINE hn::Mask<Bytes> to_mask(Bits bits, std::size_t first_byte) {
  bits >>= first_byte;
  return hn::LoadMaskBits(Bytes(), reinterpret_cast<const std::uint8_t*>(&bits));
}

HWY_INLINE Vector digit_value(Vector digits) {
  return hn::And(hn::IfThenElse(hn::Gt(digits, all('9')), hn::Add(digits, all(9)), digits), all(15));
}

// The backslashes that start an escape: the first, third and so on of each run. Adding a run's first bit
// clears the run, which picks out the runs that start at odd places.
HWY_INLINE Bits find_escapes(Bits backslashes) {
  constexpr Bits kEven = 0x5555'5555'5555'5555;
  const Bits odd_starts = backslashes & ~(backslashes << 1) & ~kEven;
  const Bits odd_runs = backslashes & ~(backslashes + odd_starts);
  return backslashes & (kEven ^ odd_runs);
}

// What the \uXXXX escapes of a block need. Each one's UTF-8 replaces its first three digits; the bits are
// those of first digits.
struct CodePoints {
  Bits all = 0;
  Bits two_or_more_bytes = 0;
  Bits three_bytes = 0;
  Bits unusual = 0;  // Surrogates, faults, and escapes that the block cuts.
};

HWY_INLINE CodePoints classify_code_points(const std::uint8_t* block, Bits first_digits) {
  Bits valid = 0, zero = 0, high = 0, d = 0;
  for (std::size_t i = 0; i < kBlockBytes; i += hn::Lanes(Bytes())) {
    const Vector bytes = hn::LoadU(Bytes(), block + i);
    const Vector lower = hn::Or(bytes, all(0x20));
    valid |= to_bits(
        hn::Or(hn::Lt(hn::Sub(bytes, all('0')), all(10)), hn::Lt(hn::Sub(lower, all('a')), all(6))), i);
    zero |= to_bits(hn::Eq(bytes, all('0')), i);
    high |= to_bits(hn::Gt(bytes, all('7')), i);
    d |= to_bits(hn::Eq(lower, all('d')), i);
  }
  return {.all = first_digits,
          .two_or_more_bytes = first_digits & (~zero | ~zero >> 1 | high >> 2),
          .three_bytes = first_digits & (~zero | high >> 1),
          .unusual = first_digits & (~(valid & valid >> 1 & valid >> 2 & valid >> 3) | (d & high >> 1))};
}

HWY_INLINE Vector put_utf8(Vector bytes, const std::uint8_t* block, std::size_t i, const CodePoints& points) {
  const Vector digit = digit_value(hn::LoadU(Bytes(), block + i));
  const Vector next = digit_value(hn::LoadU(Bytes(), block + i + 1));
  const Vector middle = hn::Or(hn::Or(hn::ShiftLeft<2>(digit), hn::ShiftRight<2>(next)),
                               hn::IfThenElse(to_mask(points.three_bytes << 1, i), all(0x80), all(0xC0)));
  const Vector low = hn::Or(hn::ShiftLeft<4>(digit), next);
  const Vector last = hn::IfThenElse(to_mask(points.two_or_more_bytes << 2, i),
                                     hn::Or(hn::And(low, all(0x3F)), all(0x80)), low);
  bytes = hn::IfThenElse(to_mask(points.all, i), hn::Or(digit, all(0xE0)), bytes);
  bytes = hn::IfThenElse(to_mask(points.all << 1, i), middle, bytes);
  return hn::IfThenElse(to_mask(points.all << 2, i), last, bytes);
}

HWY_INLINE Vector put_controls(Vector bytes, hn::Mask<Bytes> escaped) {
  Vector meant = hn::IfThenElse(hn::Eq(bytes, all('n')), all('\n'), bytes);
  meant = hn::IfThenElse(hn::Eq(bytes, all('t')), all('\t'), meant);
  meant = hn::IfThenElse(hn::Eq(bytes, all('r')), all('\r'), meant);
  return hn::IfThenElse(escaped, meant, bytes);
}

// Writes the kept bytes of a block, whose vectors `translate` gives. Where the processor cannot compress
// bytes, Highway 1.0's stand-in rebuilds its table on every call, which makes the whole routine four times
// slower.
template <typename Translate>
HWY_INLINE std::uint8_t* store_kept(std::uint8_t* out, Bits keep, const Translate& translate) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL
  hn::StoreU(hn::Compress(translate(0), to_mask(keep, 0)), Bytes(), out);
  return out + std::popcount(keep);
#else
  HWY_ALIGN std::uint8_t block[kBlockBytes];
  for (std::size_t i = 0; i < kBlockBytes; i += hn::Lanes(Bytes()))
    hn::Store(translate(i), Bytes(), block + i);
  const hn::CappedTag<std::uint8_t, 8> group;
  for (std::size_t i = 0; i < kBlockBytes; i += hn::Lanes(group)) {
    const unsigned mask = keep >> i & ((1U << hn::Lanes(group)) - 1);
    const auto places = hn::LoadU(group, kBitPlaces[mask].data());
    hn::StoreU(hn::TableLookupBytes(hn::LoadU(group, block + i), places), group, out);
    out += std::popcount(mask);
  }
  return out;
#endif
}

// Advances to the closing quote, a fault or an unusual escape, or else to `end` or a little past it.
// Every block starts outside an escape, so nothing carries over from one to the next.
void unescape_usual(const char** in_place, const char* end, char** out_place) {
  const auto* in = reinterpret_cast<const std::uint8_t*>(*in_place);
  auto* out = reinterpret_cast<std::uint8_t*>(*out_place);
  for (std::size_t count = 1; count != 0 && in < reinterpret_cast<const std::uint8_t*>(end); in += count) {
    Bits backslashes = 0, quotes = 0, controls = 0, letters = 0, us = 0;
    for (std::size_t i = 0; i < kBlockBytes; i += hn::Lanes(Bytes())) {
      const Vector bytes = hn::LoadU(Bytes(), in + i);
      const auto is = [&](char c) HWY_ATTR { return hn::Eq(bytes, all(c)); };
      backslashes |= to_bits(is('\\'), i);
      quotes |= to_bits(is('"'), i);
      controls |= to_bits(hn::Lt(bytes, all(' ')), i);
      letters |= to_bits(hn::Or(hn::Or(is('n'), is('t')), hn::Or(is('r'), is('/'))), i);
      us |= to_bits(is('u'), i);
    }
    const Bits escapes = find_escapes(backslashes);
    const Bits escaped = escapes << 1;
    const Bits simple = escapes & (backslashes | quotes | letters) >> 1;
    const Bits stops = (quotes & ~escaped) | controls;
    const auto translate = [&](std::size_t i) HWY_ATTR {
      return put_controls(hn::LoadU(Bytes(), in + i), to_mask(escaped, i));
    };
    if (HWY_LIKELY((stops | (escapes ^ simple)) == 0)) {
      count = kBlockBytes;
      out = store_kept(out, ~escapes, translate);
      continue;
    }
    const CodePoints points = classify_code_points(in, (escaped & us) << 1);
    const Bits halts = stops | (escapes & ~simple & ~((points.all & ~points.unusual) >> 2));
    const Bits dropped = escapes | (escaped & us) | (points.all & ~points.three_bytes) |
                         (points.all & ~points.two_or_more_bytes) << 1 | points.all << 3;
    count = std::countr_zero(halts);
    out = store_kept(out, ~dropped & ~halts & (halts - 1),
                     [&](std::size_t i) HWY_ATTR { return put_utf8(translate(i), in, i, points); });
    if (count < kBlockBytes && (stops >> count & 1) != 0) end = *in_place;
  }
  *in_place = reinterpret_cast<const char*>(in);
  *out_place = reinterpret_cast<char*>(out);
}

}  // namespace
}  // namespace dcp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dcp {
namespace {

HWY_EXPORT(unescape_usual);

std::optional<std::uint32_t> read_code_unit(std::string_view text) {
  std::uint32_t unit = 0;
  if (text.size() < 6 || !text.starts_with("\\u")) return std::nullopt;
  if (std::from_chars(&text[2], &text[2] + 4, unit, 16).ptr != &text[2] + 4) return std::nullopt;
  return unit;
}

char* put_code_point(std::uint32_t point, char* out) {
  const int trailing = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  *out++ = static_cast<char>((trailing == 0 ? 0 : 0xFF80 >> trailing) | point >> 6 * trailing);
  for (int i = trailing; i-- > 0;) *out++ = static_cast<char>(0x80 | (point >> 6 * i & 0x3F));
  return out;
}

// Returns the bytes that the escape at the start of `text` takes, or 0 if it is not valid.
std::size_t unescape_one(std::string_view text, char*& out, std::uint64_t& replaced_surrogates) {
  const std::optional<std::uint32_t> unit = read_code_unit(text);
  if (!unit) {
    const std::size_t kind = text.size() < 2 ? text.npos : std::string_view("\"\\/bfnrt").find(text[1]);
    if (kind == text.npos) return 0;
    *out++ = "\"\\/\b\f\n\r\t"[kind];
    return 2;
  }
  const std::uint32_t next = read_code_unit(text.substr(6)).value_or(0);
  if ((*unit & 0xFC00) == 0xD800 && (next & 0xFC00) == 0xDC00) {
    out = put_code_point(0x10000 + ((*unit & 0x3FF) << 10) + (next & 0x3FF), out);
    return 12;
  }
  const bool is_lone = (*unit & 0xF800) == 0xD800;
  replaced_surrogates += is_lone ? 1 : 0;
  out = put_code_point(is_lone ? 0xFFFD : *unit, out);
  return 6;
}

}  // namespace

UnescapedString unescape_json_string(std::string_view text, char* out) {
  UnescapedString result;
  const char* in = text.data();
  const char* const end = in + text.size();
  char* next_out = out;
  while (true) {
    HWY_DYNAMIC_DISPATCH(unescape_usual)(&in, end, &next_out);
    if (in >= end) return {.read_bytes = text.size(), .fault = "a string is not closed"};
    result.read_bytes = in - text.data();
    if (*in == '"') break;
    if (*in != '\\')
      return {.read_bytes = result.read_bytes, .fault = "a string holds a raw control character"};
    const std::size_t count = unescape_one({in, end}, next_out, result.replaced_surrogates);
    if (count == 0) return {.read_bytes = result.read_bytes, .fault = "a string holds an invalid escape"};
    in += count;
  }
  result.written_bytes = next_out - out;
  return result;
}

}  // namespace dcp
#endif
