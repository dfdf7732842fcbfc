// The split patterns of the major tokenizers, run without a regex engine.
//
// None of them looks behind, so splitting may start afresh at any word's start. ("Word" in all of the
// tokenizer means a pre-token: a piece of text that no token crosses.)
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace dcp {

struct Pattern {
  enum Family {
    kGpt2,
    kCl100k,
    kO200k,
    kKimi,
    kDeepSeek,
    // The pre-tokenizers that these stand for drop or replace whitespace. Here a word keeps the one
    // whitespace character before it, and the rest of a run is a word of its own, so that the words still
    // cover the text.
    kWhitespace,
    kBert,   // Like kWhitespace, and each punctuation character is a word.
    kSpace,  // A word starts at each space.
  };

  Family family = kGpt2;
  bool contractions = true;  // 's, 't, 're, 've, 'm, 'll and 'd.
  int max_digits = 0;        // In one word: 1 or 3, or 0 for any number.
};

// A built-in pattern, and the regular expressions which, each splitting the last one's pieces, it equals.
struct KnownPattern {
  std::string_view name;
  Pattern pattern;
  std::span<const std::string_view> regexes;
};

std::span<const KnownPattern> known_patterns();
const KnownPattern& known_pattern(std::string_view name);

// The traits of every code point, as this family sees them.
const std::uint8_t* traits_for(Pattern::Family family);

// Whether this character always starts a word when it follows a letter or a digit.
bool starts_word_after_letter(const Pattern& pattern, char32_t code);

// The length of the contraction at the start of `text`, apostrophe included, or 0.
std::size_t contraction_size(std::string_view text, bool any_case);

// The plain version: the length of the first word of `text`, which is not empty.
std::size_t first_word_size(const Pattern& pattern, std::string_view text);

// A splitter takes about this much text in one call, and its output needs this much room.
inline constexpr std::size_t kSplitBytes = 2048;
inline constexpr std::size_t kSplitRoom = kSplitBytes + 192;

// The vector version: stores where the first words of `text` end, and returns how many it found, at least
// one. `text` is not empty and needs kTextPadding.
std::size_t split_words(const Pattern& pattern, std::string_view text, std::uint32_t* ends);

// Numbers the pairs of bytes, from 0 up to 2^16.
inline std::size_t pair_index(char before, char after) {
  return static_cast<std::uint8_t>(before) | static_cast<std::uint8_t>(after) << 8;
}
inline std::size_t pair_index(const char* pair) {
  std::uint16_t both;
  std::memcpy(&both, pair, sizeof(both));
  return both;
}

// Has the contract of split_words(), and ends a word between two bytes if `cuts` has a 1 at their
// pair_index().
std::size_t split_between_pairs(const std::uint8_t* cuts, std::string_view text, std::uint32_t* ends);

}  // namespace dcp
