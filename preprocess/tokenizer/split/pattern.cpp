#include "tokenizer/split/pattern.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "dcp/error.h"
#include "tokenizer/unicode/tables.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {
namespace {

using namespace unicode;

// clang-format off
constexpr std::string_view kGpt2[] = {
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)"};
constexpr std::string_view kLlama3[] = {
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)"};
constexpr std::string_view kQwen[] = {
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)"};
constexpr std::string_view kTiktokenV1[] = {
    R"([^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+)"};
constexpr std::string_view kO200k[] = {
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)"};
constexpr std::string_view kTiktokenV2[] = {
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)"};
constexpr std::string_view kKimi[] = {
    R"([\p{Han}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)"};
constexpr std::string_view kDeepSeek[] = {
    R"(\p{N}{1,3})",
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    R"([!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+)"
    "|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+"};
// clang-format on

constexpr KnownPattern kKnownPatterns[] = {
    {"gpt2", {Pattern::kGpt2, true, 0}, kGpt2},    {"llama3", {Pattern::kCl100k, true, 3}, kLlama3},
    {"qwen", {Pattern::kCl100k, true, 1}, kQwen},  {"v1", {Pattern::kCl100k, false, 1}, kTiktokenV1},
    {"o200k", {Pattern::kO200k, true, 3}, kO200k}, {"v2", {Pattern::kO200k, false, 1}, kTiktokenV2},
    {"kimi", {Pattern::kKimi, true, 3}, kKimi},    {"deepseek", {Pattern::kDeepSeek, false, 3}, kDeepSeek},
};

// Matches one word at the start of a text. Places are byte offsets, and each family's method follows the
// alternatives of its regular expression in order.
class Matcher {
 public:
  Matcher(const Pattern& pattern, std::string_view text) : pattern_(pattern), text_(text) {}

  std::size_t gpt2() const {
    if (const std::size_t size = contraction_size(text_, false)) return size;
    const std::size_t start = after_space();
    if (has(start, kLetter)) return skip(start, kLetter);
    if (has(start, kNumber)) return skip(start, kNumber);
    if (const std::size_t end = skip_other(start); end > start) return end;
    return whitespace();
  }

  std::size_t cl100k() const {
    if (const std::size_t size = contraction(0)) return size;
    if (const std::size_t start = after_prefix(kLetter | kNumber); has(start, kLetter))
      return skip(start, kLetter);
    return after_letters_fail("\r\n");
  }

  std::size_t o200k() const {
    const std::size_t end = cased_letters();
    return end > 0 ? end + contraction(end) : after_letters_fail("\r\n/");
  }

  std::size_t kimi() {
    if (has(0, kHanOrKana)) return skip(0, kHanOrKana);
    boundary_bits_ = kHanOrKana;  // Letters stop at Han, but digits and symbols do not.
    const std::size_t end = cased_letters();
    boundary_bits_ = 0;
    return end > 0 ? end + contraction(end) : after_letters_fail("\r\n");
  }

  // Matches a run of characters that have none of the traits in `stops`, or else one character.
  std::size_t between(int stops) const {
    const std::size_t start = skip(0, kWhite);
    if (!inside(start)) return start;
    if (start > 0 && previous(start) > 0) return previous(start);
    if (has(start, stops)) return next(start);
    return skip_while(start, [stops](int traits) { return (traits & stops) == 0; });
  }

  std::size_t deepseek() {
    if (has(0, kNumber)) return digits();
    // The earlier splits end this text at a digit, or where Han and kana start or stop.
    boundary_bits_ = kNumber | kHanOrKana;
    boundary_value_ = traits_at(0) & kHanOrKana;
    if (has(0, kSymbol) && is_ascii_letter(1) && next(0) == 1) {
      std::size_t end = 1;
      while (is_ascii_letter(end)) ++end;
      return end;
    }
    constexpr int kLetters = kLetter | kMark;
    if (const std::size_t start = after_prefix(kLetters | kSymbol); has(start, kLetters))
      return skip(start, kLetters);
    if (const std::size_t start = after_space(); has(start, kSymbol))
      return skip_bytes(skip(start, kSymbol), "\r\n");
    if (has(0, kWhite)) return whitespace();
    // What no alternative matches stays together, less a last character that prefixes letters.
    const std::size_t end =
        skip_while(0, [](int traits) { return (traits & (kLetters | kSymbol | kWhite)) == 0; });
    return has(end, kLetters) ? previous(end) : end;
  }

 private:
  std::size_t after_letters_fail(std::string_view trailers) const {
    if (has(0, kNumber)) return digits();
    const std::size_t start = after_space();
    if (const std::size_t end = skip_other(start); end > start) return skip_bytes(end, trailers);
    return whitespace();
  }

  // Matches a prefix and letters whose case changes at most once, or returns 0.
  std::size_t cased_letters() const {
    const std::size_t start = after_prefix(kLetter | kNumber);
    std::size_t end = ending_in_lower(start);
    if (end == 0 && start > 0) end = ending_in_lower(0);  // A mark can be the prefix or a letter.
    if (end == 0 && has(start, kUpper)) end = skip(start, kUpper);
    return end;
  }

  // Upper*Lower+, or 0.
  std::size_t ending_in_lower(std::size_t start) const {
    std::size_t end = skip(start, kUpper | kMark);
    if (has(end, kLower)) return skip(end, kLower | kMark);
    while (end > start && !has(previous(end), kLower | kMark)) end = previous(end);
    return end > start ? end : 0;
  }

  std::size_t digits() const {
    std::size_t end = 0;
    for (int i = 0; i < pattern_.max_digits && has(end, kNumber); ++i) end = next(end);
    return end;
  }

  std::size_t whitespace() const {
    const std::size_t end = skip(0, kWhite);
    if (pattern_.family != Pattern::kGpt2) {
      const auto after_last = [&](char byte) -> std::size_t {
        const void* const found = ::memrchr(text_.data(), byte, end);
        return found == nullptr ? 0 : static_cast<const char*>(found) + 1 - text_.data();
      };
      if (const std::size_t after_break = std::max(after_last('\n'), after_last('\r'))) return after_break;
    }
    return inside(end) && previous(end) > 0 ? previous(end) : end;
  }

  std::size_t contraction(std::size_t at) const {
    return pattern_.contractions ? contraction_size(text_.substr(at), true) : 0;
  }
  std::size_t after_space() const { return text_[0] == ' ' ? 1 : 0; }
  std::size_t after_prefix(int excluded) const {
    return has(0, excluded) || text_[0] == '\r' || text_[0] == '\n' ? 0 : next(0);
  }

  template <typename Accept>
  std::size_t skip_while(std::size_t at, Accept accept) const {
    while (at < text_.size()) {
      const utf8::Char c = utf8::decode(&text_[at]);
      if ((traits_[c.code] & boundary_bits_) != boundary_value_ || !accept(traits_[c.code])) break;
      at += c.size;
      // The vector code leaves only long words to this matcher, and most of them repeat one character.
      while (c.size == 1 && at + 8 <= text_.size() && std::memcmp(&text_[at - 1], &text_[at], 8) == 0)
        at += 8;
    }
    return at;
  }
  std::size_t skip(std::size_t at, int wanted) const {
    return skip_while(at, [wanted](int traits) { return (traits & wanted) != 0; });
  }
  std::size_t skip_other(std::size_t at) const {
    return skip_while(at, [](int traits) { return (traits & (kLetter | kNumber | kWhite)) == 0; });
  }
  std::size_t skip_bytes(std::size_t at, std::string_view bytes) const {
    return inside(at) ? std::min(text_.find_first_not_of(bytes, at), text_.size()) : at;
  }

  int traits_at(std::size_t at) const { return traits_[utf8::decode(&text_[at]).code]; }
  bool inside(std::size_t at) const {
    return at < text_.size() && (traits_at(at) & boundary_bits_) == boundary_value_;
  }
  bool has(std::size_t at, int wanted) const { return inside(at) && (traits_at(at) & wanted) != 0; }
  bool is_ascii_letter(std::size_t at) const {
    return at < text_.size() && static_cast<std::uint8_t>((text_[at] | 0x20) - 'a') < 26;
  }
  std::size_t next(std::size_t at) const { return at + utf8::decode(&text_[at]).size; }
  std::size_t previous(std::size_t at) const { return at - utf8::decode_before(text_.data() + at).size; }

  const Pattern& pattern_;
  std::string_view text_;
  const std::uint8_t* traits_ = traits_for(pattern_.family);
  int boundary_bits_ = 0;
  int boundary_value_ = 0;
};

}  // namespace

std::span<const KnownPattern> known_patterns() { return kKnownPatterns; }

const KnownPattern& known_pattern(std::string_view name) {
  const auto* found = std::ranges::find(kKnownPatterns, name, &KnownPattern::name);
  if (found == std::end(kKnownPatterns)) throw Error("no split pattern is named " + std::string(name));
  return *found;
}

const std::uint8_t* traits_for(Pattern::Family family) {
  if (family == Pattern::kKimi) return kimi_trait_table();
  return family == Pattern::kBert ? bert_trait_table() : trait_table();
}

bool starts_word_after_letter(const Pattern& pattern, char32_t code) {
  if (pattern.family == Pattern::kWhitespace || pattern.family == Pattern::kBert ||
      pattern.family == Pattern::kSpace)
    return code == ' ';
  const std::uint8_t traits = traits_for(pattern.family)[code];
  if (pattern.family == Pattern::kKimi && (traits & kHanOrKana) != 0) return false;
  return (traits & (kWhite | kSymbol)) != 0 && code != '\'';  // An apostrophe may open a contraction.
}

std::size_t contraction_size(std::string_view text, bool any_case) {
  if (text.size() < 2 || text[0] != '\'') return 0;
  const auto letter = [&](std::size_t at) { return at < text.size() ? text[at] | (any_case ? 0x20 : 0) : 0; };
  switch (letter(1)) {
    case 's':
    case 't':
    case 'm':
    case 'd':
      return 2;
    case 'r':
    case 'v':
      return letter(2) == 'e' ? 3 : 0;
    case 'l':
      return letter(2) == 'l' ? 3 : 0;
    default:
      return any_case && text.starts_with("'\u017f") ? 3 : 0;  // The long s folds to s.
  }
}

std::size_t first_word_size(const Pattern& pattern, std::string_view text) {
  Matcher matcher(pattern, text);
  switch (pattern.family) {
    case Pattern::kGpt2:
      return matcher.gpt2();
    case Pattern::kCl100k:
      return matcher.cl100k();
    case Pattern::kO200k:
      return matcher.o200k();
    case Pattern::kKimi:
      return matcher.kimi();
    case Pattern::kDeepSeek:
      return matcher.deepseek();
    case Pattern::kWhitespace:
      return matcher.between(kWhite);
    case Pattern::kBert:
      return matcher.between(kWhite | kSymbol);
    case Pattern::kSpace:
      return std::min(text.find(' ', 1), text.size());
  }
  std::unreachable();
}

}  // namespace dcp
