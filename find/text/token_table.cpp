#include "text/token_table.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "dcp/error.h"

namespace dcp::finding {

TokenTable::TokenTable(const Tokenizer& tokenizer) : tokenizer_(tokenizer) {
  constexpr std::int64_t kMaxVocabulary = 1 << 24;
  const std::int64_t vocab_size = tokenizer.info().vocab_size;
  if (vocab_size > kMaxVocabulary) {
    throw Error(
        std::format("the tokenizer has {} ids, but a search can decode only {}", vocab_size, kMaxVocabulary));
  }
  slots_ = HugeArray<Slot>(std::max<std::int64_t>(vocab_size, 1 << 16) + 1);
  std::string text;
  for (const auto [id, slot] : std::views::enumerate(slots_.span())) {
    text.clear();
    if (id >= vocab_size || tokenizer.decode_token(id, false, text)) {
      slot.size = Slot::kIrregular;
    } else if (text.size() <= slot.text.size()) {
      std::ranges::copy(text, slot.text.begin());
      slot.size = static_cast<std::uint8_t>(text.size());
    } else {
      const auto number = static_cast<std::uint32_t>(long_texts_.size());
      std::memcpy(slot.text.data(), &number, sizeof(number));
      slot.size = Slot::kLong;
      long_texts_.push_back(text);
      max_bytes_ = std::max(max_bytes_, text.size());
    }
  }
}

// Only whitespace depends on whether a token is at the start of a text. A regular token with any other text
// leaves the next token in the middle, wherever it is itself.
std::size_t TokenTable::find_restart(DType dtype, std::span<const std::byte> tokens,
                                     std::size_t bytes) const {
  return visit_ids(dtype, tokens, [&](auto ids) {
    std::size_t passed = 0;
    for (std::size_t place = ids.size(); place-- > 0;) {
      const Slot& slot = entry_for_id(slots(), ids[place]);
      if (slot.size == Slot::kIrregular) continue;
      const std::string_view text = text_of(slot);
      const std::size_t sure = text.size() - (text.starts_with(' ') ? 1 : 0);
      if (passed >= bytes && sure > 0) return place;
      passed += sure;
    }
    return ids.size();
  });
}

}  // namespace dcp::finding
