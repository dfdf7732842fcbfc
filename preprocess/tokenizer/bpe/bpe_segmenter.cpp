#include "tokenizer/bpe/bpe_segmenter.h"

#include "tokenizer/bpe/batch_merger.h"
#include "tokenizer/bpe/long_merger.h"

namespace dcp {
namespace {

class BpeSegmenter final : public Segmenter {
 public:
  static_assert(kMaxBatchWordBytes <= BatchMerger::kMaxWordBytes);

  explicit BpeSegmenter(const BpeModel& model) : model_(model), merger_(model, kMaxBatchWords) {}

  void encode(std::string_view word, TokenBuffer& out) override {
    if (const std::int32_t id = model_.whole_word_token(word, scratch_); id != kNoToken)
      return out.push_back(id);
    std::int32_t* const ids = out.make_room(word.size());
    out.set_end(ids + merge_long_word(model_.merges(), {ids, model_.to_symbols(word, ids)}));
  }

  void encode_batch(std::span<const std::string_view> words, TokenBuffer& out, std::size_t* ends) override {
    merger_.clear();
    for (const std::string_view word : words) {
      const std::int32_t whole = model_.whole_word_token(word, scratch_);
      if (whole != kNoToken) {
        merger_.add_token(whole);
      } else {
        merger_.add(word);
      }
    }
    merger_.merge();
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
  std::string scratch_;
};

}  // namespace

std::unique_ptr<Segmenter> make_bpe_segmenter(const BpeModel& model) {
  return std::make_unique<BpeSegmenter>(model);
}

}  // namespace dcp
