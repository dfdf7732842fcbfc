#include "tokenizer/sentencepiece/unigram.h"

#include <algorithm>
#include <format>
#include <limits>

#include "dcp/error.h"
#include "tokenizer/models/model.h"
#include "tokenizer/models/viterbi.h"

namespace dcp {
namespace {

TokenTrie trie_of_matchable_pieces(const SentencePieceProto& model) {
  if (model.pieces.size() >= kMaxTokens)
    throw Error(std::format("more than {} pieces are not supported", kMaxTokens));
  std::vector<TokenTrie::Entry> entries;
  for (std::int32_t id = 0; id < std::ssize(model.pieces); ++id) {
    const SentencePieceProto::Piece& piece = model.pieces[id];
    if (piece.type == SentencePieceProto::kNormal || piece.type == SentencePieceProto::kUserDefined)
      entries.push_back({piece.text, id});
  }
  return TokenTrie(std::move(entries));
}

}  // namespace

class Unigram::Search final : public Encoder {
 public:
  explicit Search(const Unigram& model)
      : model_(model), viterbi_(model.pieces_, model.scores_, model.unknown_score_) {}

  void encode(std::string_view text, TokenBuffer& out) override {
    std::string normal;
    model_.normalizer_.normalize(text, normal);
    bool after_unknown = false;
    viterbi_.search(normal, [&](std::string_view piece, std::int32_t id) {
      if (id != kNoToken) {
        out.push_back(id);
      } else if (model_.byte_fallback_) {
        for (const char byte : piece) out.push_back(model_.byte_ids_[static_cast<std::uint8_t>(byte)]);
      } else if (!after_unknown) {  // A run of unknown characters gives one id.
        out.push_back(model_.unknown_id_);
      }
      after_unknown = id == kNoToken;
    });
  }

 private:
  const Unigram& model_;
  Viterbi<float> viterbi_;
};

Unigram::Unigram(const SentencePieceProto& model)
    : normalizer_(model, kSpaceMarker),
      pieces_(trie_of_matchable_pieces(model)),
      byte_fallback_(model.byte_fallback) {
  float lowest = std::numeric_limits<float>::max();
  for (const SentencePieceProto::Piece& piece : model.pieces) {
    const auto id = static_cast<std::int32_t>(scores_.size());
    // Above every sum of real scores, so that these always win.
    const auto bonus = static_cast<float>(0.1 * static_cast<double>(piece.text.size() - 1));
    scores_.push_back(piece.type == SentencePieceProto::kUserDefined ? bonus : piece.score);
    if (piece.type == SentencePieceProto::kNormal) lowest = std::min(lowest, piece.score);
    if (piece.type == SentencePieceProto::kUnknown) unknown_id_ = id;
    if (piece.type == SentencePieceProto::kByte) byte_ids_.at(fallback_byte(piece.text)) = id;
  }
  unknown_score_ = lowest - Viterbi<float>::kUnknownPenalty;
}

std::unique_ptr<Encoder> Unigram::make_encoder() const { return std::make_unique<Search>(*this); }

}  // namespace dcp
