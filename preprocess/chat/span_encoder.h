// Turns a conversation, given as spans of text, into ids and a flag for each.
//
// The ids are those of the whole text encoded at once. Where the flag changes inside a stretch of text, the
// ids are compared with those of the text up to that seam, and the first token that differs is supervised.
//
// Thread safety: it belongs to one thread at a time.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "chat/control_tokens.h"
#include "dcp/manifest.h"

namespace dcp {

// The conversations of one record, end to end.
struct EncodedChats {
  TokenBuffer ids;
  std::string flags;  // 0 or 1 for each id.
  std::vector<std::int32_t> lengths;
  std::uint64_t replaced_surrogates = 0;
  NamedCounts counts;
};

class SpanEncoder {
 public:
  // Makes `encoder` ignore the control tokens. The ids and flags are appended to `out`.
  SpanEncoder(const Tokenizer& tokenizer, const ControlTokens& controls, Encoder& encoder, EncodedChats& out);

  void start();
  // The layout's own text, whose control tokens count.
  void add_markup(std::string_view text, bool supervised = false);
  // A message's text, which stays text whatever it spells.
  void add_text(std::string_view text, bool supervised = false);
  void add_token(const AddedToken& token, bool supervised);
  void finish() { encode_stretch(); }

  // How often the text has spelt a control token.
  std::uint64_t ignored_count() const { return encoder_.ignored_count() - ignored_twice_; }

 private:
  void encode_stretch();
  void encode(std::size_t begin, std::size_t end, TokenBuffer& ids);
  std::size_t count_before_seam(std::size_t begin, std::size_t seam, std::size_t first_id, bool ends_answer);

  const Tokenizer& tokenizer_;
  const ControlTokens& controls_;
  Encoder& encoder_;
  EncodedChats& out_;

  // The text since the last control token.
  std::string stretch_;
  std::vector<std::size_t> seams_;  // Where its flag changes. It begins as 0.
  const AddedToken* last_token_ = nullptr;
  TokenBuffer alone_;
  std::uint64_t ignored_twice_ = 0;
};

}  // namespace dcp
