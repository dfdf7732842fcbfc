#include "tokenizer/models/wordpiece_model.h"

#include <algorithm>
#include <format>

#include "dcp/error.h"
#include "tokenizer/models/token_trie.h"
#include "tokenizer/unicode/quote.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {
namespace {

std::size_t char_count(std::string_view text) {
  return text.size() - std::ranges::count_if(text, utf8::is_continuation);
}

class WordPieceModel final : public Model {
 public:
  explicit WordPieceModel(WordPieceSpec spec)
      : spec_(std::move(spec)),
        trie_(TokenTrie::of(spec_.vocabulary)),
        subwords_(trie_.find(spec_.subword_prefix)),
        unknown_id_(spec_.vocabulary.find(spec_.unknown_token)) {}

  const Vocabulary& vocabulary() const override { return spec_.vocabulary; }
  std::string fingerprint() const override {
    return std::format("wordpiece {} {} {} {}", vocabulary().fingerprint(), unknown_id_,
                       unicode::quote(spec_.subword_prefix), spec_.max_word_chars);
  }
  std::unique_ptr<Segmenter> make_segmenter() const override { return std::make_unique<LongestMatch>(*this); }
  bool can_fail() const override { return unknown_id_ == kNoToken; }
  std::optional<std::string_view> subword_prefix() const override { return spec_.subword_prefix; }

 private:
  class LongestMatch final : public Segmenter {
   public:
    explicit LongestMatch(const WordPieceModel& model) : model_(model) {}

    void encode(std::string_view word, TokenBuffer& out) override {
      const std::size_t first = out.size();
      if (model_.match(word, out)) return;
      if (model_.unknown_id_ == kNoToken) {
        throw Error(
            std::format("the tokenizer has no tokens for a word of this text, and lacks its unk_token {}",
                        model_.spec_.unknown_token));
      }
      out.truncate(first);
      out.push_back(model_.unknown_id_);
    }

   private:
    const WordPieceModel& model_;
  };

  // Appends the word's tokens, and returns false if they do not cover it.
  bool match(std::string_view word, TokenBuffer& out) const {
    if (word.size() > spec_.max_word_chars && char_count(word) > spec_.max_word_chars) return false;
    for (TokenTrie::Base from = trie_.root(); !word.empty(); from = subwords_) {
      std::size_t longest = 0;
      std::int32_t longest_id = kNoToken;
      trie_.for_each_prefix(from, word, [&](std::size_t size, std::int32_t id) {
        longest = size;
        longest_id = id;
      });
      if (longest == 0) break;
      out.push_back(longest_id);
      word.remove_prefix(longest);
    }
    return word.empty();
  }

  WordPieceSpec spec_;
  TokenTrie trie_;
  TokenTrie::Base subwords_;  // The node that the subword prefix leads to.
  std::int32_t unknown_id_;
};

}  // namespace

std::unique_ptr<Model> make_wordpiece_model(WordPieceSpec spec) {
  return std::make_unique<WordPieceModel>(std::move(spec));
}

}  // namespace dcp
