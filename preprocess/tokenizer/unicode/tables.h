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

std::span<const NamedSet> named_sets();
// Each of these is sorted.
std::span<const Decomposition> canonical_decompositions();
std::span<const Decomposition> compatible_decompositions();  // Only where they differ from the canonical.
std::span<const CombiningClass> combining_classes();
std::span<const Composition> compositions();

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

}  // namespace dcp::unicode
