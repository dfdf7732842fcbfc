// A byte-pair encoding: how a word becomes symbols, and which symbols merge. Immutable.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/bpe/merge_table.h"
#include "tokenizer/models/model.h"
#include "tokenizer/split/pattern.h"

namespace dcp {

struct BpeSpec {
  Vocabulary vocabulary;
  std::vector<Merge> merges;
  bool byte_level = false;  // Symbols are bytes, spelt in GPT-2's alphabet, and not characters.
  // A space stands for kSpaceMarker, which spares rewriting the text. Needs that token, and no ignore_merges.
  bool space_is_marker = false;
  bool byte_fallback = false;  // A character without a token becomes tokens such as <0xE2>.
  bool ignore_merges = false;  // A word that is a token is that token.
  bool fuse_unknown = false;
  std::int32_t unknown_id = kNoToken;  // Without one, a symbol that has no token is dropped,
  bool unknown_is_error = false;       // unless the file names an unknown token that it does not have.
};

class BpeModel final : public Model {
 public:
  explicit BpeModel(BpeSpec spec);

  const Vocabulary& vocabulary() const override { return spec_.vocabulary; }
  std::string fingerprint() const override { return fingerprint_; }
  std::unique_ptr<Segmenter> make_segmenter() const override;
  bool can_fail() const override { return spec_.unknown_is_error; }
  bool has_byte_fallback() const override { return decodes_byte_tokens_; }

  const MergeTable& merges() const { return table_; }
  // Stores the symbols that merging starts from, at most one for each byte, and returns their end. It may
  // fill the last group of kSymbolGroup, and the word needs kTextPadding.
  static constexpr std::size_t kSymbolGroup = 16;
  std::int32_t* to_symbols(std::string_view word, std::int32_t* out) const;
  // Whether each symbol is one byte of the word. The priorities of the first merges then come from a small
  // table.
  bool has_every_byte() const { return !pair_priorities_.empty(); }
  // For such a model, stores the priority of each byte's merge with the next, and then kSymbolGroup zeros.
  void store_priorities(std::string_view word, std::int32_t* out) const;
  // Stores for each word the token that it is without merging, or kNoToken.
  void find_whole_words(std::span<const std::string_view> words, std::span<std::int32_t> ids) const;

  // A cut is safe where no merge joins the characters that the two bytes end and start.
  bool can_cut(char before, char after) const override { return cuts_[pair_index(before, after)] != 0; }
  std::size_t split_at_cuts(std::string_view text, std::uint32_t* ends) const override;

 private:
  void index_bytes();
  void index_chars();
  void find_cuts(bool spells_everything);
  std::int32_t* add_unknown(std::int32_t* out, bool after_unknown) const;

  BpeSpec spec_;
  bool decodes_byte_tokens_;
  MergeTable table_;
  std::string fingerprint_;
  std::array<std::int32_t, 256> byte_ids_{};
  std::vector<std::int32_t> pair_priorities_;  // By pair_index().
  std::vector<std::int32_t> char_ids_;
  std::vector<std::uint8_t> cuts_;
};

}  // namespace dcp
