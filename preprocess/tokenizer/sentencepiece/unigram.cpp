#include "preprocess/tokenizer/sentencepiece/unigram.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "preprocess/tokenizer/bpe/bpe_model.h"
#include "preprocess/tokenizer/unicode/utf8.h"

namespace dcp {

using Proto = SentencePieceProto;

// The reference's arithmetic decides ties, so it is all in float and in the same order.
class Unigram::Search final : public Encoder {
 public:
  explicit Search(const Unigram& model) : model_(model) {}

  void encode(std::string_view text, TokenBuffer& out) override {
    std::string normal;
    model_.normalizer_.normalize(text, normal);
    const std::vector<Path> paths = best_paths(normal);
    const std::size_t first = out.size();
    std::int32_t later_id = kNoToken;
    for (std::size_t end = normal.size(); end > 0; end -= paths[end].last_size) {
      const Path& path = paths[end];
      if (path.last_id == model_.unknown_id_ && model_.byte_fallback_) {
        for (std::size_t i = 1; i <= path.last_size; ++i)
          out.push_back(model_.byte_ids_[static_cast<std::uint8_t>(normal[end - i])]);
      } else if (path.last_id != model_.unknown_id_ || later_id != model_.unknown_id_) {
        out.push_back(path.last_id);
      }
      later_id = path.last_id;
    }
    std::ranges::reverse(out.ids().subspan(first));
  }

 private:
  struct Path {
    float score = 0;
    std::int32_t last_id = kNoToken;
    std::uint32_t last_size = 0;
  };

  // The best way to reach each byte offset.
  std::vector<Path> best_paths(std::string_view text) const {
    constexpr float kRecentreBeyond = 100000;
    std::vector<Path> paths(text.size() + 1);
    std::size_t reached = 0;
    for (std::size_t at = 0; at < text.size();) {
      if (const float far = paths[at].score; std::abs(far) > kRecentreBeyond) {
        for (std::size_t i = at; i <= reached; ++i) paths[i].score -= far;
      }
      const std::size_t char_size = utf8::decode(&text[at]).size;
      const float so_far = paths[at].score;
      bool char_is_piece = false;
      const auto extend = [&](std::size_t size, std::int32_t id) {
        const float score = model_.scores_[id] + so_far;
        Path& path = paths[at + size];
        if (path.last_id == kNoToken || score > path.score)
          path = {score, id, static_cast<std::uint32_t>(size)};
        reached = std::max(reached, at + size);
        char_is_piece |= size == char_size;
      };
      model_.pieces_.for_each_prefix(text.substr(at), extend);
      if (!char_is_piece) extend(char_size, model_.unknown_id_);
      at += char_size;
    }
    return paths;
  }

  const Unigram& model_;
};

Unigram::Unigram(const Proto& model)
    : normalizer_(model, kSpaceMarker),
      pieces_(model.trie_of({Proto::kNormal, Proto::kUserDefined})),
      byte_fallback_(model.byte_fallback) {
  float lowest = std::numeric_limits<float>::max();
  for (const Proto::Piece& piece : model.pieces) {
    const auto id = static_cast<std::int32_t>(scores_.size());
    // Above every sum of real scores, so that these always win.
    const auto bonus = static_cast<float>(0.1 * static_cast<double>(piece.text.size() - 1));
    scores_.push_back(piece.type == Proto::kUserDefined ? bonus : piece.score);
    if (piece.type == Proto::kNormal) lowest = std::min(lowest, piece.score);
    if (piece.type == Proto::kUnknown) unknown_id_ = id;
    if (piece.type == Proto::kByte) byte_ids_.at(fallback_byte(piece.text)) = id;
  }
  scores_.at(unknown_id_) = lowest - 10;
}

std::unique_ptr<Encoder> Unigram::make_encoder() const { return std::make_unique<Search>(*this); }

}  // namespace dcp
