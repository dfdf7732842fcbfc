#include "text/text_window.h"

#include <algorithm>
#include <cstring>

namespace dcp::finding {

void TextWindow::reset(const TokenTable& table, std::int64_t first_token) {
  table_ = &table;
  text_.truncate(0);
  first_token_ = first_token;
  tokens_ = 0;
  documents_.clear();
}

void TextWindow::start_document(std::int64_t number, std::int64_t first_token) {
  documents_.push_back({number, first_token, text_.size(), text_.size()});
  at_start_ = true;
}

void TextWindow::append(DType dtype, std::span<const std::byte> tokens) {
  visit_ids(dtype, tokens, [&](auto ids) {
    append_ids(ids);
    return ids.size();
  });
  documents_.back().end = text_.size();
}

template <typename Token>
void TextWindow::append_ids(std::span<const Token> ids) {
  if (token_ends_.size() < tokens_ + ids.size()) token_ends_.resize(2 * (tokens_ + ids.size()));
  while (!ids.empty()) {
    if (!at_start_) ids = ids.subspan(append_regular(ids));
    if (ids.empty()) return;
    irregular_.clear();
    at_start_ = table_->tokenizer().decode_token(ids.front(), at_start_, irregular_);
    text_.append(irregular_);
    token_ends_[tokens_++] = static_cast<std::uint32_t>(text_.size());
    ids = ids.subspan(1);
  }
}

// A slot is copied whole, and the next token overwrites the excess.
template <typename Token>
std::size_t TextWindow::append_regular(std::span<const Token> ids) {
  using Slot = TokenTable::Slot;
  const std::span<const Slot> slots = table_->slots();
  std::size_t size = text_.size();
  text_.extend(ids.size() * table_->max_bytes());
  char* const text = text_.data();
  std::uint32_t* const ends = token_ends_.data() + tokens_;
  std::size_t count = 0;
#pragma GCC unroll 4
  for (; count < ids.size(); ++count) {
    const Slot& slot = entry_for_id(slots, ids[count]);
    std::size_t added = slot.size;
    std::memcpy(text + size, &slot, sizeof(slot));
    if (added >= Slot::kLong) [[unlikely]] {
      if (added == Slot::kIrregular) break;
      const std::string_view long_text = table_->text_of(slot);
      added = long_text.copy(text + size, long_text.size());
    }
    size += added;
    ends[count] = static_cast<std::uint32_t>(size);
  }
  text_.truncate(size);
  tokens_ += count;
  return count;
}

void TextWindow::drop_front(std::size_t bytes) {
  if (bytes == 0) return;
  const std::span ends = std::span(token_ends_).first(tokens_).subspan(token_at(bytes) - first_token_);
  std::ranges::transform(ends, token_ends_.begin(), [&](std::uint32_t end) { return end - bytes; });
  first_token_ += static_cast<std::int64_t>(tokens_ - ends.size());
  tokens_ = ends.size();

  documents_.erase(documents_.begin(), documents_.begin() + (&document_at(bytes) - documents_.data()));
  for (Document& document : documents_) {
    document.begin -= std::min(document.begin, bytes);
    document.end -= bytes;
  }
  std::memmove(text_.data(), text_.data() + bytes, text_.size() - bytes);
  text_.truncate(text_.size() - bytes);
}

const TextWindow::Document& TextWindow::document_at(std::size_t offset) const {
  return *std::prev(std::ranges::upper_bound(documents_, offset, {}, &Document::begin));
}

std::int64_t TextWindow::token_at(std::size_t offset) const {
  const std::span ends = std::span(token_ends_).first(tokens_);
  return first_token_ + (std::ranges::upper_bound(ends, offset) - ends.begin());
}

}  // namespace dcp::finding
