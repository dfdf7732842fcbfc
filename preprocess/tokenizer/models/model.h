// A model is the last stage of a tokenizer: it turns one word (a pre-token) into ids. BPE, Unigram and
// WordPiece implement this interface. The word cache sits in front of it, so a model sees only the words that
// missed.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "dcp/token_buffer.h"
#include "tokenizer/models/vocabulary.h"

namespace dcp {

// U+2581, which SentencePiece-style vocabularies have in place of the space.
inline constexpr std::string_view kSpaceMarker = "\u2581";

// Holds the scratch memory that a model needs to encode words. It belongs to one thread at a time.
class Segmenter {
 public:
  // A batch has at most this many words, and each word has at most this many bytes.
  static constexpr std::size_t kMaxBatchWords = 1024;
  static constexpr std::size_t kMaxBatchWordBytes = 255;

  virtual ~Segmenter() = default;

  // Appends the ids of a word of any length. The word is not empty and needs kTextPadding.
  virtual void encode(std::string_view word, TokenBuffer& out) = 0;
  // Appends the ids of each word in turn, and stores in `ends` the size of `out` after each word.
  virtual void encode_batch(std::span<const std::string_view> words, TokenBuffer& out, std::size_t* ends) {
    for (const std::string_view word : words) {
      encode(word, out);
      *ends++ = out.size();
    }
  }
};

// A model is immutable, so threads share it.
class Model {
 public:
  virtual ~Model() = default;

  virtual const Vocabulary& vocabulary() const = 0;
  // Models with equal fingerprints give equal ids. It enters the tokenizer's stored hash.
  virtual std::string fingerprint() const = 0;
  virtual std::unique_ptr<Segmenter> make_segmenter() const = 0;
  // Whether a segmenter throws Error for some words, because the model has no token for unknown text.
  virtual bool can_fail() const = 0;

  // Whether a word may be cut between these two bytes without changing its ids. This gives tokenizers that
  // have no pre-tokenizer short words to cache.
  virtual bool can_cut(char /*before*/, char /*after*/) const { return false; }
  // Has the contract of split_words(), and cuts wherever can_cut() allows.
  virtual std::size_t split_at_cuts(std::string_view text, std::uint32_t* ends) const {
    *ends = static_cast<std::uint32_t>(text.size());
    return 1;
  }

  // Whether tokens such as <0x0A> stand for single bytes.
  virtual bool has_byte_fallback() const { return false; }
  // The prefix of tokens that continue a word, such as "##". With a prefix, every other token starts a word.
  virtual std::optional<std::string_view> subword_prefix() const { return std::nullopt; }
};

}  // namespace dcp
