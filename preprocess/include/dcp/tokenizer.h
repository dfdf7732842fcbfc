// Text to token ids and back. A feature that dcp lacks is refused by name when the tokenizer loads; ids are
// never approximated.
//
// Thread safety: a Tokenizer may be shared. An Encoder belongs to one thread at a time and must not outlive
// its Tokenizer. Encoders cache the words that they have seen, so keep them for as long as there is text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/token_buffer.h"
#include "dcp/tokenizer_info.h"

namespace dcp {

// Encoders load whole vectors, so this many bytes past the end of a text must be readable. Any value will do.
inline constexpr std::size_t kTextPadding = 64;

// A token that is found in the text as it is spelt, ahead of any splitting or merging.
struct AddedToken {
  std::string text;
  std::int32_t id = 0;
  bool single_word = false;  // Not where it touches a letter, digit or underscore.
  bool strip_left = false;   // Takes the whitespace before it.
  bool strip_right = false;
  bool special = false;
};

class Encoder {
 public:
  virtual ~Encoder() = default;

  // Appends the ids of `text`, which is valid UTF-8 followed by kTextPadding readable bytes, without the
  // tokenizer's prefix and suffix. Throws Error for text that the tokenizer cannot encode.
  virtual void encode(std::string_view text, TokenBuffer& out) = 0;
  // The same for a part of a text that starts at a place given by Tokenizer::next_cut().
  virtual void encode_after_cut(std::string_view text, TokenBuffer& out) { encode(text, out); }
  // The same for a part of a text that follows an added token.
  virtual void encode_after_token(std::string_view text, TokenBuffer& out) { encode(text, out); }

  // From now on, the added tokens whose ids are set here are encoded as ordinary text.
  virtual void ignore_tokens(const std::vector<bool>& /*by_id*/) {}
  // How often a text has spelt one of them.
  virtual std::uint64_t ignored_count() const { return 0; }
};

class Tokenizer {
 public:
  static std::unique_ptr<Tokenizer> load(const TokenizerOptions& options);
  // The same as load(options)->info(), but it also takes a tokenizer.json that dcp cannot encode with.
  static TokenizerInfo read_info(const TokenizerOptions& options);
  virtual ~Tokenizer() = default;

  const TokenizerInfo& info() const { return info_; }
  // What the tokenizer's post-processor puts before and after every sequence, such as BOS.
  std::span<const std::int32_t> prefix_ids() const { return prefix_ids_; }
  std::span<const std::int32_t> suffix_ids() const { return suffix_ids_; }
  std::span<const AddedToken> added_tokens() const { return added_tokens_; }
  // The id of a token, spelt as the tokenizer's files spell it.
  virtual std::optional<std::int32_t> find_token(std::string_view token) const = 0;

  virtual std::unique_ptr<Encoder> make_encoder() const = 0;
  // Special tokens are kept. The result is not valid UTF-8 where `ids` cut a character in two. An id outside
  // the vocabulary is an Error.
  std::string decode(std::span<const std::int64_t> ids) const;

  // The nearest place at or after `from` where `text` can be cut so that the two parts, encoded by any
  // encoders, give the ids of the whole; `text.size()` if there is none. Lets workers share a long document.
  virtual std::size_t next_cut(std::string_view text, std::size_t /*from*/) const { return text.size(); }

 protected:
  TokenizerInfo info_;
  std::vector<std::int32_t> prefix_ids_;
  std::vector<std::int32_t> suffix_ids_;
  std::vector<AddedToken> added_tokens_;

 private:
  virtual std::string decode_checked(std::span<const std::int64_t> ids) const = 0;
};

}  // namespace dcp
