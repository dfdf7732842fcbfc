// The decoded text of a run of consecutive tokens, which may span many documents. Tokens are added at the
// back and text is dropped at the front, so a document of any size takes little memory.
//
// Thread safety: a window belongs to one thread at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/dtype.h"
#include "dcp/internal/byte_buffer.h"
#include "text/token_table.h"

namespace dcp::finding {

class TextWindow {
 public:
  struct Document {
    std::int64_t number = 0;
    std::int64_t first_token = 0;  // In the .bin file.
    // Its part of text().
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  // Empties the window. `first_token` is the place in the .bin file of the next token.
  void reset(const TokenTable& table, std::int64_t first_token);
  void start_document(std::int64_t number, std::int64_t first_token);
  // Decodes stored tokens of the current document. Throws Error for an id outside the vocabulary.
  void append(DType dtype, std::span<const std::byte> tokens);
  void drop_front(std::size_t bytes);

  // ByteBuffer::kPadding readable bytes follow the text.
  std::string_view text() const { return text_.text(); }
  // These methods take the offset of a byte of text().
  const Document& document_at(std::size_t offset) const;
  std::int64_t token_at(std::size_t offset) const;

 private:
  template <typename Token>
  void append_ids(std::span<const Token> ids);
  // Stops before the first irregular token, and returns how many tokens it has added.
  template <typename Token>
  std::size_t append_regular(std::span<const Token> ids);

  const TokenTable* table_ = nullptr;
  ByteBuffer text_;
  std::int64_t first_token_ = 0;
  std::size_t tokens_ = 0;
  std::vector<std::uint32_t> token_ends_;  // Only the first `tokens_` are in use.
  std::vector<Document> documents_;
  bool at_start_ = true;  // See Tokenizer::decode_token().
  std::string irregular_;
};

}  // namespace dcp::finding
