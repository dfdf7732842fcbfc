// A Tokenizer converts text to token ids and back. If a tokenizer has a feature that dcp lacks, loading it
// throws an error that names the feature. The ids are never approximated.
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

// Encoders use vector loads, so this many bytes after the end of a text must be readable. Their values do not
// matter.
inline constexpr std::size_t kTextPadding = 64;

// A token that is matched literally in the text, before any splitting or merging.
struct AddedToken {
  std::string text;
  std::int32_t id = 0;
  bool single_word = false;  // The token does not match next to a letter, digit or underscore.
  bool strip_left = false;   // The token also consumes the whitespace before it.
  bool strip_right = false;
  bool special = false;
};

// The ids of several texts, one after another.
struct EncodedTexts {
  TokenBuffer ids;
  std::vector<std::size_t> ends;  // The size of `ids` after each text.

  void clear() {
    ids.truncate(0);
    ends.clear();
  }
};

class Encoder {
 public:
  virtual ~Encoder() = default;

  // Appends the ids of `text` to `out`, without the tokenizer's prefix and suffix ids. The text must be valid
  // UTF-8, followed by kTextPadding readable bytes. Throws Error if the tokenizer cannot encode it.
  virtual void encode(std::string_view text, TokenBuffer& out) = 0;
  // Works like encode(), for a part of a text that starts at a position from Tokenizer::next_cut().
  virtual void encode_after_cut(std::string_view text, TokenBuffer& out) { encode(text, out); }
  // Works like encode(), for a part of a text that follows an added token.
  virtual void encode_after_token(std::string_view text, TokenBuffer& out) { encode(text, out); }

  // From now on, the added tokens whose ids are set here are encoded as ordinary text.
  virtual void ignore_tokens(const std::vector<bool>& /*by_id*/) {}
  // Returns how many times the texts have contained one of the ignored tokens.
  virtual std::uint64_t ignored_count() const { return 0; }

  // Works like encode(), but is faster for short texts, because it encodes the new words of many texts
  // together. `batch` starts empty and is complete only after finish_batch(). Call no other method in
  // between. The text need not outlive the call. After an Error, finish the batch and ignore the ids after
  // its last end.
  virtual void add_to_batch(std::string_view text, EncodedTexts& batch) {
    encode(text, batch.ids);
    batch.ends.push_back(batch.ids.size());
  }
  virtual void finish_batch() {}
};

class Tokenizer {
 public:
  static std::unique_ptr<Tokenizer> load(const TokenizerOptions& options);
  // Returns the same as load(options)->info(), but also accepts a tokenizer.json that dcp cannot encode with.
  static TokenizerInfo read_info(const TokenizerOptions& options);
  virtual ~Tokenizer() = default;

  const TokenizerInfo& info() const { return info_; }
  // These methods return the ids that the post-processor puts before and after every sequence, such as BOS.
  std::span<const std::int32_t> prefix_ids() const { return prefix_ids_; }
  std::span<const std::int32_t> suffix_ids() const { return suffix_ids_; }
  std::span<const AddedToken> added_tokens() const { return added_tokens_; }
  // Returns the id of a token. Spell the token as the tokenizer's files do.
  virtual std::optional<std::int32_t> find_token(std::string_view token) const = 0;

  virtual std::unique_ptr<Encoder> make_encoder() const = 0;
  // Returns the text of `ids`, including special tokens. The result is not valid UTF-8 if the ids start or
  // end inside a character. Throws Error for an id outside the vocabulary.
  std::string decode(std::span<const std::int64_t> ids) const;
  // Appends one token's part of what decode() returns. `at_start` is true for a text's first token, which may
  // lose its leading space. The result is the `at_start` of the next token.
  bool decode_token(std::int64_t id, bool at_start, std::string& text) const;

  // Returns the first position at or after `from` where `text` can be cut without changing its ids, or
  // `text.size()` if there is none. This lets several workers encode parts of one long document.
  virtual std::size_t next_cut(std::string_view text, std::size_t /*from*/) const { return text.size(); }

 protected:
  TokenizerInfo info_;
  std::vector<std::int32_t> prefix_ids_;
  std::vector<std::int32_t> suffix_ids_;
  std::vector<AddedToken> added_tokens_;

 private:
  void check_id(std::int64_t id) const;
  // These methods get only valid ids. By default, the first calls the second for each token.
  virtual std::string decode_checked(std::span<const std::int64_t> ids) const;
  virtual bool decode_checked_token(std::int32_t id, bool at_start, std::string& text) const;
};

}  // namespace dcp
