// Unicode as the reference tokenizers see it, whatever the system's version.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace dcp::unicode {

inline constexpr char32_t kCodeCount = 0x110000;

struct Range {
  char32_t first;
  char32_t last;
};

// General categories, scripts, and the sets that generate_tables.py names.
struct NamedSet {
  std::string_view name;
  std::span<const Range> ranges;
};

// Applied fully, not one step.
struct Decomposition {
  char32_t code;
  const char32_t* parts;
};

struct CombiningClass {
  char32_t code;
  std::uint8_t value;
};

struct Composition {
  char32_t first;
  char32_t second;
  char32_t composed;
};

// A Hangul syllable is a lead, a vowel and perhaps a tail, numbered in that order.
namespace hangul {
inline constexpr char32_t kFirstSyllable = 0xAC00, kFirstLead = 0x1100, kFirstVowel = 0x1161,
                          kNoTail = 0x11A7;
inline constexpr char32_t kLeads = 19, kVowels = 21, kTails = 28, kSyllables = kLeads * kVowels * kTails;
inline bool is_syllable(char32_t code) { return code - kFirstSyllable < kSyllables; }
}  // namespace hangul

std::span<const NamedSet> named_sets();

// Calls `visit(code)` for each member of the set of this name.
template <typename Visit>
void for_each_in_set(std::string_view name, Visit visit) {
  for (const NamedSet& set : named_sets()) {
    if (set.name != name) continue;
    for (const Range range : set.ranges) {
      for (char32_t code = range.first; code <= range.last; ++code) visit(code);
    }
  }
}

// Each of these is sorted.
std::span<const Decomposition> canonical_decompositions();
std::span<const Decomposition> compatible_decompositions();  // Only where they differ from the canonical.
std::span<const CombiningClass> combining_classes();
std::span<const Composition> compositions();
std::span<const Decomposition> lowercase_mappings();

// What the built-in split patterns ask about a character.
enum Trait : std::uint8_t {
  kUpper = 1,  // Letters without case are both upper and lower.
  kLower = 2,
  kLetter = kUpper | kLower,
  kMark = 4,
  kNumber = 8,
  kWhite = 16,
  kSymbol = 32,     // Punctuation too.
  kHanOrKana = 64,  // The ranges that DeepSeek splits off.
  kWordPart = 128,  // What may not touch a single-word added token.
};

// The traits of every code point.
const std::uint8_t* trait_table();
// The same table for Kimi's pattern: kHanOrKana marks the Han script and nothing else.
const std::uint8_t* kimi_trait_table();
// The same table for BERT's pre-tokenizer: kSymbol marks only what that pre-tokenizer takes for punctuation.
const std::uint8_t* bert_trait_table();

}  // namespace dcp::unicode
