#include "match/token_filter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace dcp::finding {
namespace {

// A token's low four bits say how it can end, and its high four bits say how the token before it may end. The
// first three bits stand for the pattern's first byte, its first two bytes, and any longer start. The fourth
// bit passes a token whatever follows it.
constexpr std::uint8_t kAlwaysPasses = 0x08;
constexpr int kFollowsShift = 4;

std::uint8_t bit_of_ending(std::size_t bytes) { return 1 << (std::min<std::size_t>(bytes, 3) - 1); }

// Whether the shorter of two texts is the start of the longer one.
bool agree(std::string_view a, std::string_view b) {
  const auto [in_a, in_b] = std::ranges::mismatch(a, b);
  return in_a == a.end() || in_b == b.end();
}

}  // namespace

TokenFilter::TokenFilter(const TokenTable& table, std::span<const std::string> patterns) : table_(table) {
  constexpr std::size_t kMaxComparedBytes = 32;
  for (const std::string& pattern : patterns) {
    if (!pattern.empty()) patterns_.push_back(pattern.substr(0, kMaxComparedBytes));
  }
  std::string text_at_start;
  parts_.resize(table.slots().size());
  for (std::int64_t id = 0; std::uint8_t& parts : parts_) parts = parts_of(id++, text_at_start);
}

std::uint8_t TokenFilter::parts_of(std::int64_t id, std::string& text_at_start) const {
  const TokenTable::Slot& slot = table_.slots()[id];
  if (slot.size == TokenTable::Slot::kIrregular) return 0xFF;
  const std::string_view text = table_.text_of(slot);
  text_at_start.clear();
  table_.tokenizer().decode_token(id, true, text_at_start);
  std::uint8_t parts = kAlwaysPasses << kFollowsShift;
  for (const std::string_view pattern : patterns_) {
    // At the start of a text, a token usually loses a space at most, which cannot add a match.
    if (text.contains(pattern) || (!text.ends_with(text_at_start) && text_at_start.contains(pattern.front())))
      parts |= kAlwaysPasses;
    for (std::size_t bytes = 1; bytes < pattern.size(); ++bytes) {
      if (bytes <= text.size() && agree(text.substr(text.size() - bytes), pattern))
        parts |= bit_of_ending(bytes);
      if (agree(text, pattern.substr(bytes))) parts |= bit_of_ending(bytes) << kFollowsShift;
    }
  }
  return parts;
}

std::size_t TokenFilter::find(DType dtype, std::span<const std::byte> tokens) const {
  return visit_ids(dtype, tokens, [&](auto ids) { return find_ids(ids); });
}

template <typename Token>
std::size_t TokenFilter::find_ids(std::span<const Token> ids) const {
  constexpr std::size_t kBlockTokens = 256;
  const std::span<const std::uint8_t> table = parts_;
  const std::size_t last = ids.size() - 1;
  for (std::size_t first = 0; first < last; first += kBlockTokens) {
    const std::size_t count = std::min(kBlockTokens, last - first);
    std::array<std::uint8_t, kBlockTokens + sizeof(std::uint64_t)> parts;
#pragma GCC unroll 8
    for (std::size_t i = 0; i <= count; ++i) parts[i] = entry_for_id(table, ids[first + i]);
    std::fill_n(&parts[count + 1], sizeof(std::uint64_t) - 1, 0);
    // Each word holds eight tokens, and each is compared with the next one.
    for (std::size_t i = 0; i < count; i += sizeof(std::uint64_t)) {
      std::uint64_t own = 0;
      std::uint64_t next = 0;
      std::memcpy(&own, &parts[i], sizeof(own));
      std::memcpy(&next, &parts[i + 1], sizeof(next));
      for (std::uint64_t fit = own & next >> kFollowsShift & 0x0F0F0F0F0F0F0F0F; fit != 0; fit &= fit - 1) {
        const std::size_t place = i + std::countr_zero(fit) / 8;
        if ((parts[place] & kAlwaysPasses) != 0 || may_start_in_first(ids.subspan(first + place)))
          return first + place;
      }
    }
  }
  return last;
}

// A regular token that adds any text leaves the next token in the middle of a text, so slots are exact here.
template <typename Token>
bool TokenFilter::may_start_in_first(std::span<const Token> ids) const {
  const auto may_follow = [&](std::string_view rest) {
    for (auto id = ids.begin() + 1; id != ids.end() && !rest.empty(); ++id) {
      const TokenTable::Slot& slot = entry_for_id(table_.slots(), *id);
      if (slot.size == TokenTable::Slot::kIrregular) break;
      const std::string_view text = table_.text_of(slot);
      if (!agree(text, rest)) return false;
      rest.remove_prefix(std::min(text.size(), rest.size()));
    }
    return true;
  };
  for (std::string_view end = table_.text_of(entry_for_id(table_.slots(), ids.front())); !end.empty();
       end.remove_prefix(1)) {
    for (const std::string_view pattern : patterns_) {
      if (agree(end, pattern) && may_follow(pattern.substr(std::min(end.size(), pattern.size()))))
        return true;
    }
  }
  return false;
}

}  // namespace dcp::finding
