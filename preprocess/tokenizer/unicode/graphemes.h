// Finds the boundaries of extended grapheme clusters (UAX #29), as `tokenizers` sees them. Thread-safe.
//
// It does not pair regional indicators into flags, because its one caller looks only at clusters of under six
// bytes.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace dcp::unicode {

class Graphemes {
 public:
  Graphemes();

  // `at` is the offset of a character, or the size of the text.
  bool is_boundary(std::string_view text, std::size_t at) const;

  // Marks and the zero-width joiner join the character before them.
  bool joins_previous(char32_t code) const { return has(code, kAttached); }
  // A carriage return may join the character after it, as do a few signs that precede numbers.
  bool joins_next(char32_t code) const { return code == '\r' || has(code, kPrepend); }
  // Whether no rule names the character.
  bool is_ordinary(char32_t code) const { return !has(code, ~0U); }

 private:
  enum Property : std::uint16_t {
    kControl = 1 << 0,
    kAttached = 1 << 1,  // Extend, SpacingMark and ZWJ.
    kExtend = 1 << 2,
    kPrepend = 1 << 3,
    kEmoji = 1 << 4,
    kConsonant = 1 << 5,
    kLinker = 1 << 6,
    kInConjunct = 1 << 7,  // May stand between the two consonants of an Indic conjunct.
    kLeadingJamo = 1 << 8,
    kVowelJamo = 1 << 9,
    kTrailingJamo = 1 << 10,
  };

  bool has(char32_t code, unsigned wanted) const {
    return code < properties_.size() && (properties_[code] & wanted) != 0;
  }
  bool continues_syllable(char32_t before, char32_t after) const;

  std::vector<std::uint16_t> properties_;
};

}  // namespace dcp::unicode
