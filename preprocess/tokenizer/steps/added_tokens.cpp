#include "tokenizer/steps/added_tokens.h"

#include <algorithm>
#include <bitset>

#include "tokenizer/split/byte_finder.h"
#include "tokenizer/split/pattern.h"
#include "tokenizer/split/trie.h"
#include "tokenizer/unicode/tables.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {
namespace {

bool has_trait(utf8::Char c, unicode::Trait trait) { return (unicode::trait_table()[c.code] & trait) != 0; }

class AddedTokenStep final : public Step {
 public:
  explicit AddedTokenStep(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
    std::vector<Trie::Entry> entries;
    for (const AddedToken& token : tokens_) {
      entries.push_back({token.text, static_cast<std::int32_t>(entries.size())});
      first_bytes_.set(static_cast<std::uint8_t>(token.text.at(0)));
      for (std::size_t i = 1; i < token.text.size(); ++i)
        inner_pairs_.set(pair_index(token.text[i - 1], token.text[i]));
      last_bytes_.set(static_cast<std::uint8_t>(token.text.back()));
    }
    trie_ = Trie(entries);
    finder_ = ByteFinder(first_bytes_);
  }

  void run(Piece piece, Next& next) const override {
    const std::string_view text = piece.text;
    std::size_t done = 0;
    for (std::size_t at = 0; (at = finder_.find(text, at)) < text.size();) {
      const AddedToken* token = nullptr;
      trie_.for_each_prefix(text.substr(at), [&](std::size_t, std::int32_t index) {
        if (!next.ignores(tokens_[index].id)) token = &tokens_[index];
      });
      std::size_t start = at;
      at += token == nullptr ? 1 : token->text.size();
      std::size_t end = at;
      const auto before = [&] { return utf8::decode_before(text.data() + start); };
      const auto after = [&] { return utf8::decode(text.data() + end); };
      const auto touches = [&](unicode::Trait trait) {
        return (start > 0 && has_trait(before(), trait)) || (end < text.size() && has_trait(after(), trait));
      };
      if (token == nullptr || (token->single_word && touches(unicode::kWordPart))) continue;
      if (token->strip_left) {
        while (start > done && has_trait(before(), unicode::kWhite)) start -= before().size;
        start = std::max(start, done);
      }
      if (token->strip_right) {
        if (end < done) end = done;  // The last token took this whitespace too; do not scan it again.
        while (end < text.size() && has_trait(after(), unicode::kWhite)) end += after().size;
      }
      if (done < start) next.pass(piece.part(done, start));
      if (start < end) next.pass_id(token->id);
      done = end;
    }
    next.pass(piece.part(done, text.size()));
  }

  // No token may span the cut, end at it or start at it.
  bool allows_cut(CutContext& cut) const override {
    const char before = utf8::encode(cut.before).back();
    const char after = utf8::encode(cut.after).front();
    return !inner_pairs_[pair_index(before, after)] && !last_bytes_[static_cast<std::uint8_t>(before)] &&
           !first_bytes_[static_cast<std::uint8_t>(after)];
  }

 private:
  std::vector<AddedToken> tokens_;
  Trie trie_;
  ByteFinder finder_;
  std::bitset<1 << 16> inner_pairs_;
  std::bitset<256> first_bytes_;
  std::bitset<256> last_bytes_;
};

}  // namespace

std::unique_ptr<Step> find_added_tokens(std::vector<AddedToken> tokens) {
  return std::make_unique<AddedTokenStep>(std::move(tokens));
}

}  // namespace dcp
