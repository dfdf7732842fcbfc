#include "tokenizer/unicode/graphemes.h"

#include <utility>

#include "tokenizer/unicode/tables.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp::unicode {

Graphemes::Graphemes() {
  constexpr std::pair<std::string_view, Property> kSets[] = {
      {"GraphemeControl", kControl}, {"GraphemeAttached", kAttached},     {"GraphemeExtend", kExtend},
      {"GraphemePrepend", kPrepend}, {"GraphemeEmoji", kEmoji},           {"GraphemeConsonant", kConsonant},
      {"GraphemeLinker", kLinker},   {"GraphemeInConjunct", kInConjunct}, {"GraphemeLeading", kLeadingJamo},
      {"GraphemeVowel", kVowelJamo}, {"GraphemeTrailing", kTrailingJamo}};
  for (const auto& [name, property] : kSets) {
    for_each_in_set(name, [&](char32_t code) {
      if (code >= properties_.size()) properties_.resize(code + 1);
      properties_[code] |= property;
    });
  }
}

// These are the rules GB6 to GB8, for Hangul.
bool Graphemes::continues_syllable(char32_t before, char32_t after) const {
  using namespace hangul;
  const bool ends_in_vowel =
      has(before, kVowelJamo) || (is_syllable(before) && (before - kFirstSyllable) % kTails == 0);
  if (has(before, kLeadingJamo)) return has(after, kLeadingJamo | kVowelJamo) || is_syllable(after);
  if (ends_in_vowel) return has(after, kVowelJamo | kTrailingJamo);
  return (is_syllable(before) || has(before, kTrailingJamo)) && has(after, kTrailingJamo);
}

bool Graphemes::is_boundary(std::string_view text, std::size_t at) const {
  if (at == 0 || at == text.size()) return true;
  // Steps back over one character. At the start of the text it gives a control character, which ends any
  // scan.
  auto previous = [&, place = at] mutable -> char32_t {
    if (place == 0) return 0;
    const utf8::Char c = utf8::decode_before(text.data() + place);
    place -= c.size;
    return c.code;
  };
  const char32_t after = utf8::decode(&text[at]).code;
  char32_t before = previous();
  if (before == '\r' && after == '\n') return false;
  if (has(before, kControl) || has(after, kControl)) return true;
  if (has(after, kAttached) || has(before, kPrepend) || continues_syllable(before, after)) return false;
  if (has(after, kConsonant)) {  // GB9c joins two consonants that have a linker between them.
    bool is_linked = false;
    for (; has(before, kInConjunct); before = previous()) is_linked |= has(before, kLinker);
    return !is_linked || !has(before, kConsonant);
  }
  if (has(after, kEmoji) && before == U'\u200d') {  // GB11 joins two emoji that have a joiner between them.
    do before = previous();
    while (has(before, kExtend));
    return !has(before, kEmoji);
  }
  return true;
}

}  // namespace dcp::unicode
