#include "chat/template/unicode/characters.h"

#include <algorithm>
#include <span>

#include "tokenizer/unicode/utf8.h"

namespace dcp::jinja {
namespace {

// Every `stride`th character from `first` to `last` moves by `distance`.
struct CaseRun {
  char32_t first;
  char32_t last;
  uint32_t stride;
  int32_t distance;
};

struct CaseExpansion {
  char32_t code;
  char32_t parts[3];
};

#include "chat/template/unicode/characters.inc"

// These are in the order of the enumerations.
constexpr std::span<const char32_t> kEdges[] = {kPrintableEdges, kAlphaEdges,   kDecimalEdges,
                                                kDigitEdges,     kNumericEdges, kLowerEdges,
                                                kUpperEdges,     kTitleEdges,   kCaseIgnorableEdges};
constexpr std::span<const CaseRun> kRuns[] = {kLowerRuns, kUpperRuns, kTitleRuns};
constexpr std::span<const CaseExpansion> kExpansions[] = {kLowerExpansions, kUpperExpansions,
                                                          kTitleExpansions};

}  // namespace

bool has_property(char32_t code, Property property) {
  const auto edges = kEdges[static_cast<size_t>(property)];
  return (std::ranges::upper_bound(edges, code) - edges.begin()) % 2 == 1;
}

std::string_view without_leading_space(std::string_view text) {
  while (!text.empty()) {
    const utf8::Char first = utf8::decode(text.data());
    if (!is_space(first.code)) break;
    text.remove_prefix(first.size);
  }
  return text;
}

std::string_view without_trailing_space(std::string_view text) {
  while (!text.empty()) {
    const utf8::Char last = utf8::decode_before(text.data() + text.size());
    if (!is_space(last.code)) break;
    text.remove_suffix(last.size);
  }
  return text;
}

void append_in_case(std::string& out, char32_t code, Case wanted) {
  if (code < 0x80) {
    const char32_t first = wanted == Case::kLower ? 'A' : 'a';
    out += static_cast<char>(code - first < 26 ? code ^ 0x20 : code);
    return;
  }
  const auto expansions = kExpansions[static_cast<size_t>(wanted)];
  const auto expansion = std::ranges::lower_bound(expansions, code, {}, &CaseExpansion::code);
  if (expansion != expansions.end() && expansion->code == code) {
    for (const char32_t part : expansion->parts) {
      if (part != 0) utf8::append(out, part);
    }
    return;
  }
  const auto runs = kRuns[static_cast<size_t>(wanted)];
  const auto run = std::ranges::lower_bound(runs, code, {}, &CaseRun::last);
  const bool moves = run != runs.end() && code >= run->first && (code - run->first) % run->stride == 0;
  utf8::append(out, moves ? code + run->distance : code);
}

}  // namespace dcp::jinja
