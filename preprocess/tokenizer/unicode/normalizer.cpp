#include "tokenizer/unicode/normalizer.h"

#include <algorithm>
#include <utility>

#include "tokenizer/unicode/tables.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp::unicode {
namespace {

using namespace hangul;

const char32_t* find_parts(std::span<const Decomposition> table, char32_t code) {
  const auto found = std::ranges::lower_bound(table, code, {}, &Decomposition::code);
  return found != table.end() && found->code == code ? found->parts : nullptr;
}

// 0 if the two do not compose.
char32_t compose_pair(char32_t first, char32_t second) {
  if (first - kFirstLead < kLeads && second - kFirstVowel < kVowels) {
    return kFirstSyllable + ((first - kFirstLead) * kVowels + second - kFirstVowel) * kTails;
  }
  if (first - kFirstSyllable < kSyllables && (first - kFirstSyllable) % kTails == 0 &&
      second - (kNoTail + 1) < kTails - 1) {
    return first + second - kNoTail;
  }
  const auto pair_of = [](const Composition& entry) { return std::pair(entry.first, entry.second); };
  const auto table = compositions();
  const auto found = std::ranges::lower_bound(table, std::pair(first, second), {}, pair_of);
  return found != table.end() && pair_of(*found) == std::pair(first, second) ? found->composed : 0;
}

}  // namespace

std::optional<Normalizer::Form> Normalizer::form_named(std::string_view name) {
  if (name != "NFC" && name != "NFD" && name != "NFKC" && name != "NFKD") return std::nullopt;
  return Form{.composed = name.back() == 'C', .compatible = name[2] == 'K'};
}

Normalizer::Normalizer(Form form) : form_(form), info_(canonical_decompositions().back().code + 1) {
  const auto may_change = [&](char32_t first, char32_t count) {
    for (char32_t code = first; code < first + count; ++code) info_.at(code) |= kMayChange;
  };
  for (const Decomposition& entry : canonical_decompositions()) may_change(entry.code, 1);
  if (form.composed) {
    for (const Composition& entry : compositions()) info_.at(entry.composed) = 0;
    for (const Composition& entry : compositions()) may_change(entry.second, 1);
    may_change(kFirstVowel, kVowels);
    may_change(kNoTail + 1, kTails - 1);
  } else {
    may_change(kFirstSyllable, kSyllables);
  }
  if (form.compatible) {
    for (const Decomposition& entry : compatible_decompositions()) may_change(entry.code, 1);
  }
  for (const CombiningClass& entry : combining_classes()) info_.at(entry.code) |= entry.value;

  std::bitset<256> first_bytes;
  for (char32_t code = 0; code < info_.size(); ++code) {
    if (!is_inert(code)) first_bytes.set(static_cast<std::uint8_t>(utf8::encode(code)[0]));
  }
  first_bytes_ = ByteFinder(first_bytes);
}

bool Normalizer::normalize(std::string_view text, std::string& out) const {
  std::size_t copied = 0;
  std::u32string codes;
  std::string normal;
  ByteFinder::Block block{};
  std::size_t searched = 0;
  // Returns the first character from `from` on that is not inert. `block` holds the candidates that are left.
  const auto skip_inert = [&](std::size_t from) {
    for (;;) {
      for (; block.members != 0; block.members &= block.members - 1) {
        const std::size_t at = block.start + std::countr_zero(block.members);
        if (at >= from && !is_inert(utf8::decode(&text[at]).code)) return at;
      }
      block = first_bytes_.find_block(text, std::max(from, searched));
      searched = block.start + ByteFinder::kBlockBytes;
      if (block.members == 0) return text.size();
    }
  };
  for (std::size_t at = 0; (at = skip_inert(at)) < text.size();) {
    // Find the run of characters here that are not inert, and whether it could change.
    const std::size_t run = at;
    bool suspect = false;
    utf8::Char next;
    for (int previous = 0; at < text.size() && !is_inert((next = utf8::decode(&text[at])).code);
         at += next.size) {
      suspect |= (info(next.code) & kMayChange) != 0 || combining_class(next.code) < previous;
      previous = combining_class(next.code);
    }
    if (!suspect) continue;
    // The character before the run may compose with it.
    const std::size_t start = run == 0 ? 0 : run - utf8::decode_before(&text[run]).size;
    const std::string_view original = text.substr(start, at - start);
    codes.clear();
    utf8::for_each(original, [&](char32_t code, std::string_view) { decompose(code, codes); });
    reorder(codes);
    if (form_.composed) compose(codes);
    normal.clear();
    for (const char32_t code : codes) utf8::append(normal, code);
    if (normal == original) continue;
    if (copied == 0) out.clear();
    out.append(text.substr(copied, start - copied)).append(normal);
    copied = at;
  }
  if (copied == 0) return false;
  out.append(text.substr(copied));
  return true;
}

void Normalizer::decompose(char32_t code, std::u32string& out) const {
  if (const char32_t syllable = code - kFirstSyllable; syllable < kSyllables) {
    out += static_cast<char32_t>(kFirstLead + syllable / (kVowels * kTails));
    out += static_cast<char32_t>(kFirstVowel + syllable / kTails % kVowels);
    if (syllable % kTails != 0) out += static_cast<char32_t>(kNoTail + syllable % kTails);
    return;
  }
  const char32_t* parts = form_.compatible ? find_parts(compatible_decompositions(), code) : nullptr;
  if (parts == nullptr) parts = find_parts(canonical_decompositions(), code);
  if (parts == nullptr) {
    out += code;
  } else {
    out += parts;
  }
}

void Normalizer::reorder(std::u32string& codes) const {
  const auto class_of = [this](char32_t code) { return combining_class(code); };
  for (auto marks = codes.begin(); (marks = std::find_if(marks, codes.end(), class_of)) != codes.end();) {
    const auto end = std::find_if_not(marks, codes.end(), class_of);
    if (end - marks > 1) std::ranges::stable_sort(marks, end, {}, class_of);
    marks = end;
  }
}

void Normalizer::compose(std::u32string& codes) const {
  std::size_t kept = 0;
  std::size_t starter = std::u32string::npos;
  for (const char32_t code : codes) {
    const int own_class = combining_class(code);
    if (starter != std::u32string::npos &&
        (starter == kept - 1 || combining_class(codes[kept - 1]) < own_class)) {
      if (const char32_t composed = compose_pair(codes[starter], code)) {
        codes[starter] = composed;
        continue;
      }
    }
    if (own_class == 0) starter = kept;
    codes[kept++] = code;
  }
  codes.resize(kept);
}

}  // namespace dcp::unicode
