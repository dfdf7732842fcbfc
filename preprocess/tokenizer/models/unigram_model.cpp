#include "tokenizer/models/unigram_model.h"

#include <algorithm>
#include <array>
#include <format>
#include <utility>

#include "dcp/checksum.h"
#include "dcp/error.h"
#include "tokenizer/models/viterbi.h"

namespace dcp {
namespace {

class UnigramModel final : public Model {
 public:
  explicit UnigramModel(UnigramSpec spec) : spec_(std::move(spec)), trie_(TokenTrie::of(spec_.vocabulary)) {
    if (spec_.scores.empty()) throw Error("the Unigram model has no tokens");
    unknown_score_ = std::ranges::min(spec_.scores) - Viterbi<double>::kUnknownPenalty;
    for (int byte = 0; byte < 256; ++byte)
      byte_ids_[byte] = spec_.byte_fallback ? vocabulary().find(fallback_token(byte)) : kNoToken;
  }

  const Vocabulary& vocabulary() const override { return spec_.vocabulary; }
  std::string fingerprint() const override {
    return std::format("unigram {} {} {} {}", vocabulary().fingerprint(),
                       dcp::fingerprint(std::as_bytes(std::span(spec_.scores))), spec_.unknown_id,
                       spec_.byte_fallback);
  }
  std::unique_ptr<Segmenter> make_segmenter() const override { return std::make_unique<Search>(*this); }
  bool can_fail() const override { return spec_.unknown_id == kNoToken; }
  bool has_byte_fallback() const override { return spec_.byte_fallback; }

 private:
  class Search final : public Segmenter {
   public:
    explicit Search(const UnigramModel& model)
        : model_(model), viterbi_(model.trie_, model.spec_.scores, model.unknown_score_) {}

    void encode(std::string_view word, TokenBuffer& out) override {
      // Adjacent unknown tokens fuse into one run, which starts here if there is one.
      const char* run = nullptr;
      viterbi_.search(word, [&](std::string_view token, std::int32_t id) {
        if (id == kNoToken || id == model_.spec_.unknown_id) {
          if (run == nullptr) run = token.data();
          return;
        }
        if (run != nullptr) model_.encode_unknown({std::exchange(run, nullptr), token.data()}, out);
        out.push_back(id);
      });
      if (run != nullptr) model_.encode_unknown({run, word.data() + word.size()}, out);
    }

   private:
    const UnigramModel& model_;
    Viterbi<double> viterbi_;
  };

  void encode_unknown(std::string_view run, TokenBuffer& out) const {
    if (spec_.unknown_id == kNoToken)
      throw Error(
          "the tokenizer has no token for a character of this text, and its Unigram model has no unk_id");
    // The run is a token if the text spells the unknown token itself.
    if (const std::int32_t id = vocabulary().find(run); id != kNoToken) return out.push_back(id);
    const auto id_of = [&](char byte) { return byte_ids_[static_cast<std::uint8_t>(byte)]; };
    if (std::ranges::contains(run, kNoToken, id_of)) return out.push_back(spec_.unknown_id);
    for (const char byte : run) out.push_back(id_of(byte));
  }

  UnigramSpec spec_;
  TokenTrie trie_;
  double unknown_score_ = 0;
  std::array<std::int32_t, 256> byte_ids_{};
};

}  // namespace

std::unique_ptr<Model> make_unigram_model(UnigramSpec spec) {
  return std::make_unique<UnigramModel>(std::move(spec));
}

}  // namespace dcp
