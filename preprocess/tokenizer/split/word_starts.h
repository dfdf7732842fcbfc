// The split patterns as arithmetic on 64-bit masks, in which bit i stands for byte i of a block of text.
// A block starts where a word starts. Every byte of a character has that character's traits.
#pragma once

#include <hwy/base.h>

#include <bit>
#include <cstdint>
#include <string_view>

#include "tokenizer/split/pattern.h"

namespace dcp::masks {

using Mask = std::uint64_t;

// The compiler drops whatever a family does not use.
struct Block {
  std::string_view rest;  // The text from the block's start on.
  Mask valid;             // The bytes that the text has. The masks below lie within it.
  Mask continuation, non_ascii;
  Mask letter, upper, lower, mark, number, white, symbol, han_or_kana;
  Mask space, line_break, apostrophe, slash;
};

struct Starts {
  Mask starts;
  // Starts are right only below the first bit here. The plain matcher takes the rare cases that this marks.
  Mask unsure = 0;
};

HWY_INLINE Mask run_starts(Mask runs) { return runs & ~(runs << 1); }

// The part of each run from a seed in it to its end.
HWY_INLINE Mask fill_from(Mask seeds, Mask runs) { return (((runs + seeds) ^ runs) & runs) | seeds; }

// The first byte of the character after each of `first_bytes`.
HWY_INLINE Mask next_char(const Block& b, Mask first_bytes) {
  return ((first_bytes << 1) + b.continuation) & ~b.continuation;
}

// `\s+(?!\S)` leaves the last whitespace character before `followers` to start the next word.
HWY_INLINE Mask last_white(const Block& b, Mask white, Mask followers) {
  Mask last = white & (followers >> 1);
  for (int i = 0; i < 2; ++i) last = (last & ~b.continuation) | (last & b.continuation) >> 1;
  return last;
}

HWY_INLINE Starts digit_starts(const Block& b, int max_digits) {
  if (max_digits == 1) return {b.number & ~b.continuation};
  constexpr Mask kEveryThird = 0x9249249249249249;
  const auto in_phase = [&](Mask phase) { return fill_from(run_starts(b.number) & phase, b.number) & phase; };
  return {in_phase(kEveryThird) | in_phase(kEveryThird << 1) | in_phase(kEveryThird << 2),
          b.number & b.non_ascii};
}

// `\s*[\r\n]+|\s+(?!\S)|\s+`, where symbols have already taken the line breaks in `taken`.
HWY_INLINE Starts white_starts(const Block& b, Mask taken, Mask followers) {
  const Mask blank = b.white & ~b.line_break;
  Mask indents = blank & (b.line_break << 1);
  // Blanks that lead to another line break are no indent.
  for (Mask ends = (blank + indents) & b.line_break; ends != 0; ends &= ends - 1) [[unlikely]] {
    indents ^= std::bit_floor(indents & ((ends & -ends) - 1));
  }
  // An indent that reaches the block's end may yet lead to one.
  const Mask open = blank >> 63 != 0 ? ~Mask{0} << std::bit_width(~blank) : 0;
  return {run_starts(b.white & ~taken) | indents | last_white(b, blank, followers), open & indents};
}

// Makes each contraction at `apostrophes` a word of its own or, as a `suffix`, part of the word before it.
HWY_INLINE Mask with_contractions(const Block& b, Mask starts, Mask apostrophes, bool any_case, bool suffix) {
  while (apostrophes != 0) {
    const Mask first = apostrophes & -apostrophes;
    apostrophes ^= first;
    const std::size_t size = contraction_size(b.rest.substr(std::countr_zero(first)), any_case);
    if (size == 0) continue;
    const Mask after = first << size;
    starts = (starts & ~(after - (suffix ? first : first << 1))) | after;
    if (suffix) apostrophes &= ~after;  // A word takes one suffix.
  }
  return starts;
}

HWY_INLINE Starts gpt2(const Block& b) {
  const Mask visible = b.valid & ~b.white;
  const Mask other = visible & ~b.letter & ~b.number;
  const Mask runs = run_starts(b.letter) | run_starts(b.number) | run_starts(other);
  const Mask starts = (runs & ~(b.space << 1)) | run_starts(b.white) | last_white(b, b.white, visible);
  return {with_contractions(b, starts, starts & b.apostrophe, false, false)};
}

// What cl100k and o200k share: letters with one prefix character, digits, symbols with trailers, whitespace.
HWY_INLINE Starts prefixed_letters(const Block& b, const Pattern& pattern, Mask letter, Mask trailers) {
  const Mask visible = b.valid & ~b.white;
  const Mask other = visible & ~letter & ~b.number;
  const Mask taken = fill_from((other << 1) & b.line_break, trailers);
  const Mask symbols = run_starts(other & ~taken) & ~(b.space << 1);
  const Mask letters = run_starts(letter) & ~next_char(b, symbols) & ~((b.white & ~b.line_break) << 1);
  const Starts digits = digit_starts(b, pattern.max_digits);
  const Starts white = white_starts(b, taken, visible);
  return {symbols | letters | digits.starts | white.starts, digits.unsure | white.unsure};
}

HWY_INLINE Starts cl100k(const Block& b, const Pattern& pattern) {
  Starts found = prefixed_letters(b, pattern, b.letter, b.line_break);
  if (pattern.contractions)
    found.starts = with_contractions(b, found.starts, found.starts & b.apostrophe, true, false);
  return found;
}

// This is o200k's pattern, in which Kimi's differs only by its trailers and by making words of the runs in
// `han`.
HWY_INLINE Starts cased_letters(const Block& b, const Pattern& pattern, Mask trailers, Mask han) {
  const Mask letter = b.letter | b.mark;
  const Mask capital = b.upper & ~b.lower;
  const Mask small = b.lower & ~b.upper;
  Starts found = prefixed_letters(b, pattern, letter, trailers);
  found.starts |= (capital & (small << 1)) | (han ^ (han << 1));
  found.unsure |= han & ~b.letter;  // Han digits and symbols may continue a run of either kind.
  // A capital after a caseless letter, and a mark after a symbol, depend on more than their neighbours.
  found.unsure |= capital & ((letter & ~capital & ~small & ~han) << 1);
  found.unsure |= b.mark & (~(letter | b.number | b.white) << 1);
  if (pattern.contractions)
    found.starts = with_contractions(b, found.starts, b.apostrophe & ((letter & ~han) << 1), true, true);
  return found;
}

HWY_INLINE Starts deepseek(const Block& b, const Pattern& pattern) {
  const Mask letter = b.letter | b.mark;
  const Mask boundaries = (b.han_or_kana ^ (b.han_or_kana << 1)) | (b.number ^ (b.number << 1));
  const Mask taken = fill_from((b.symbol << 1) & b.line_break & ~boundaries, b.line_break);
  const Mask symbols = b.symbol & (boundaries | ~((b.symbol | b.space) << 1));
  const Mask ascii_letter = letter & ~b.non_ascii;
  const Mask after_symbol = fill_from(((symbols & ~b.non_ascii) << 1) & ascii_letter, ascii_letter);
  const Mask letters = run_starts(letter & ~after_symbol) & ~((b.white & ~b.line_break) << 1);
  const Starts digits = digit_starts(b, pattern.max_digits);
  const Starts white = white_starts(b, taken, b.valid & ~b.white & ~boundaries);
  const Mask unmatched = b.valid & ~(letter | b.number | b.symbol | b.white);
  return {boundaries | symbols | letters | digits.starts | white.starts,
          digits.unsure | white.unsure | unmatched};
}

// Starts a word at whitespace, and on both sides of each character in `isolated`.
HWY_INLINE Starts between_whitespace(const Block& b, Mask isolated) {
  const Mask visible = b.valid & ~b.white;
  const Mask around_isolated =
      (isolated & ~b.continuation & ~(b.white << 1)) | (visible & ~isolated & (isolated << 1));
  return {run_starts(b.white) | last_white(b, b.white, visible) | around_isolated};
}

template <Pattern::Family kFamily>
HWY_INLINE Starts word_starts(const Block& b, const Pattern& pattern) {
  if constexpr (kFamily == Pattern::kGpt2) return gpt2(b);
  if constexpr (kFamily == Pattern::kCl100k) return cl100k(b, pattern);
  if constexpr (kFamily == Pattern::kO200k) return cased_letters(b, pattern, b.line_break | b.slash, 0);
  if constexpr (kFamily == Pattern::kKimi) return cased_letters(b, pattern, b.line_break, b.han_or_kana);
  if constexpr (kFamily == Pattern::kDeepSeek) return deepseek(b, pattern);
  if constexpr (kFamily == Pattern::kWhitespace) return between_whitespace(b, 0);
  if constexpr (kFamily == Pattern::kBert) return between_whitespace(b, b.symbol);
  return {b.space};
}

}  // namespace dcp::masks
