#include "text/token_table.h"

#include <algorithm>
#include <format>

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
  for (std::int64_t id = 0; Slot& slot : slots_.span()) {
    text.clear();
    if (id >= vocab_size || tokenizer.decode_token(id++, false, text)) {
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

}  // namespace dcp::finding
