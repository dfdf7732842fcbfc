#include "match/literal_search.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "match/literal_search.cpp"
#include <hwy/foreach_target.h>  // Must come before highway.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dcp::finding::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// The whole pattern fits in the text at each offset of `range`.
void find_literal(TextRange range, std::string_view pattern, LiteralSearch::Probes probes,
                  std::uint32_t number, std::vector<Match>& matches) {
  const hn::CappedTag<std::uint8_t, kMatchPadding> tag;
  const auto* const text = reinterpret_cast<const std::uint8_t*>(range.text.data());
  const auto first = hn::Set(tag, pattern[probes[0]]);
  const auto second = hn::Set(tag, pattern[probes[1]]);
  const auto third = hn::Set(tag, pattern[probes[2]]);
  const auto fourth = hn::Set(tag, pattern[probes[3]]);
  for (std::size_t at = range.begin; at < range.end; at += hn::Lanes(tag)) {
    const auto passed = hn::And(hn::And(hn::Eq(hn::LoadU(tag, text + at + probes[0]), first),
                                        hn::Eq(hn::LoadU(tag, text + at + probes[1]), second)),
                                hn::And(hn::Eq(hn::LoadU(tag, text + at + probes[2]), third),
                                        hn::Eq(hn::LoadU(tag, text + at + probes[3]), fourth)));
    if (hn::AllFalse(tag, passed)) [[likely]]
      continue;
    std::uint64_t lanes = 0;
    hn::StoreMaskBits(tag, passed, reinterpret_cast<std::uint8_t*>(&lanes));
    for (; lanes != 0; lanes &= lanes - 1) {
      const std::size_t offset = at + std::countr_zero(lanes);
      if (offset < range.end && range.text.substr(offset).starts_with(pattern))
        matches.push_back({static_cast<std::uint32_t>(offset), number});
    }
  }
}

}  // namespace dcp::finding::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dcp::finding {
namespace {

// A rough guess that holds for prose and code in most scripts. A byte from 0xC0 up starts a character, and a
// script has only a few of those bytes.
int commonness_of(char byte) {
  if (byte == ' ' || static_cast<std::uint8_t>(byte) >= 0xC0) return 3;
  if (std::string_view("etaoinsrh").contains(byte)) return 2;
  return byte >= 'a' && byte <= 'z' ? 1 : 0;
}

}  // namespace

HWY_EXPORT(find_literal);

LiteralSearch::LiteralSearch(std::string_view pattern, std::uint32_t number)
    : pattern_(pattern), number_(number) {
  for (std::size_t chosen = 0; chosen < probes_.size(); ++chosen) {
    // Equal bytes and neighbouring bytes tend to come together, so they reject fewer offsets.
    const auto cost_of = [&](std::size_t offset) {
      int cost = commonness_of(pattern[offset]);
      for (const std::size_t probe : std::span(probes_).first(chosen)) {
        if (probe == offset) cost += 100;
        if (pattern[probe] == pattern[offset]) cost += 2;
        if (probe + 1 == offset || offset + 1 == probe) cost += 1;
      }
      return cost;
    };
    probes_[chosen] = std::ranges::min(std::views::iota(std::size_t{0}, pattern.size()), {}, cost_of);
  }
}

void LiteralSearch::find(const TextRange& range, std::vector<Match>& matches) const {
  if (range.text.size() < pattern_.size()) return;
  const std::size_t end = std::min(range.end, range.text.size() - pattern_.size() + 1);
  HWY_DYNAMIC_DISPATCH(find_literal)({range.text, range.begin, end}, pattern_, probes_, number_, matches);
}

}  // namespace dcp::finding
#endif
