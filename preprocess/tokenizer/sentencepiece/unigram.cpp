#include "tokenizer/sentencepiece/unigram.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tokenizer/bpe/bpe_model.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {

// The reference's arithmetic decides ties, so it is all in float and in the same order.
class Unigram::Search final : public Encoder {
 public:
  explicit Search(const Unigram& model) : model_(model) {}

  void encode(std::string_view text, TokenBuffer& out) override {
    std::string normal;
    model_.normalizer_.normalize(text, normal);
    paths_.assign(1, {});
    after_unknown_ = false;
    // Where no piece spans a place, every path passes it, and what lies before is settled.
    for (std::string_view rest = normal; !rest.empty();) {
      std::size_t at = 0;
      do at += extend_from(rest, at);
      while (at + 1 < paths_.size());
      emit(rest.substr(0, at), out);
      paths_.assign(1, Path(paths_.back()));
      rest.remove_prefix(at);
    }
  }

 private:
  struct Path {
    float score = 0;
    std::int32_t last_id = kNoToken;
    std::uint32_t last_size = 0;
  };

  // Tries each piece that starts at `at`, and returns the size of the character there.
  std::size_t extend_from(std::string_view text, std::size_t at) {
    constexpr float kRecentreBeyond = 100000;
    if (const float far = paths_[at].score; std::abs(far) > kRecentreBeyond) {
      for (Path& path : std::span(paths_).subspan(at)) path.score -= far;
    }
    const std::size_t char_size = utf8::decode(&text[at]).size;
    const float so_far = paths_[at].score;
    bool char_is_piece = false;
    const auto extend = [&](std::size_t size, std::int32_t id) {
      const float score = model_.scores_[id] + so_far;
      if (at + size >= paths_.size()) paths_.resize(at + size + 1);
      Path& path = paths_[at + size];
      if (path.last_id == kNoToken || score > path.score)
        path = {score, id, static_cast<std::uint32_t>(size)};
      char_is_piece |= size == char_size;
    };
    model_.pieces_.for_each_prefix(text.substr(at), extend);
    if (!char_is_piece) extend(char_size, model_.unknown_id_);
    return char_size;
  }

  void emit(std::string_view text, TokenBuffer& out) {
    // Backwards. A run of unknown characters gives one id, also where it began in the last part.
    const std::size_t first = out.size();
    bool before_unknown = false;
    for (std::size_t end = text.size(); end > 0; end -= paths_[end].last_size) {
      const Path& path = paths_[end];
      const bool is_unknown = path.last_id == model_.unknown_id_;
      if (is_unknown && model_.byte_fallback_) {
        for (std::size_t i = 1; i <= path.last_size; ++i)
          out.push_back(model_.byte_ids_[static_cast<std::uint8_t>(text[end - i])]);
      } else if (!is_unknown || !before_unknown) {
        out.push_back(path.last_id);
      }
      before_unknown = is_unknown;
    }
    if (before_unknown && after_unknown_ && !model_.byte_fallback_) out.truncate(out.size() - 1);
    after_unknown_ = paths_.back().last_id == model_.unknown_id_;
    std::ranges::reverse(out.ids().subspan(first));
  }

  const Unigram& model_;
  std::vector<Path> paths_;  // The best way to reach each byte offset.
  bool after_unknown_ = false;
};

Unigram::Unigram(const SentencePieceProto& model)
    : normalizer_(model, kSpaceMarker),
      pieces_(model.trie_of({SentencePieceProto::kNormal, SentencePieceProto::kUserDefined})),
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
  scores_.at(unknown_id_) = lowest - 10;
}

std::unique_ptr<Encoder> Unigram::make_encoder() const { return std::make_unique<Search>(*this); }

}  // namespace dcp
