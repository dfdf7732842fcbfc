#include "tokenizer/bpe/bpe_segmenter.h"

#include "tokenizer/bpe/batch_merger.h"
#include "tokenizer/bpe/long_merger.h"

namespace dcp {
namespace {

class BpeSegmenter final : public Segmenter {
 public:
  static_assert(kMaxBatchWordBytes <= BatchMerger::kMaxSymbols &&
                BpeModel::kSymbolGroup == BatchMerger::kGroup);

  explicit BpeSegmenter(const BpeModel& model) : model_(model), merger_(model.merges(), kMaxBatchWords) {}

  void encode(std::string_view word, TokenBuffer& out) override {
    model_.find_whole_words({&word, 1}, std::span(whole_).first(1));
    if (whole_[0] != kNoToken) return out.push_back(whole_[0]);
    std::int32_t* const ids = out.make_room(word.size() + BpeModel::kSymbolGroup);
    out.set_end(ids + merge_long_word(model_.merges(), {ids, model_.to_symbols(word, ids)}));
  }

  void encode_batch(std::span<const std::string_view> words, TokenBuffer& out, std::size_t* ends) override {
    model_.find_whole_words(words, std::span(whole_).first(words.size()));
    merger_.clear();
    for (std::size_t i = 0; i < words.size(); ++i) {
      std::int32_t* const symbols = merger_.room();
      const bool is_token = whole_[i] != kNoToken;
      *symbols = whole_[i];
      if (model_.has_every_byte())
        model_.store_priorities(words[i].substr(0, is_token ? 1 : words[i].npos), merger_.priority_room());
      merger_.add(is_token ? symbols + 1 : model_.to_symbols(words[i], symbols));
    }
    merger_.merge(model_.has_every_byte());
    std::int32_t* end = out.make_room(words.size() * kMaxBatchWordBytes);
    const std::int32_t* const start = out.ids().data();
    for (std::size_t i = 0; i < words.size(); ++i) {
      end = merger_.take(end);
      ends[i] = end - start;
    }
    out.set_end(end);
  }

 private:
  const BpeModel& model_;
  BatchMerger merger_;
  std::array<std::int32_t, kMaxBatchWords> whole_;  // The token that each word is without merging.
};

}  // namespace

std::unique_ptr<Segmenter> make_bpe_segmenter(const BpeModel& model) {
  return std::make_unique<BpeSegmenter>(model);
}

}  // namespace dcp
