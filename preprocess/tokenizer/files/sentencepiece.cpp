#include "preprocess/tokenizer/files/sentencepiece.h"

#include <sentencepiece_processor.h>

#include <algorithm>
#include <cmath>

#include "dcp/checksum.h"
#include "dcp/file.h"
#include "preprocess/tokenizer/bpe_tokenizer.h"
#include "preprocess/tokenizer/files/json_file.h"
#include "preprocess/tokenizer/files/sentencepiece_proto.h"
#include "preprocess/tokenizer/unicode/utf8.h"

namespace dcp {
namespace {

using Proto = SentencePieceProto;
using Processor = sentencepiece::SentencePieceProcessor;

void check(const sentencepiece::util::Status& status) {
  if (!status.ok()) throw Error(std::string("sentencepiece: ") + status.error_message());
}

class LibraryEncoder final : public Encoder {
 public:
  explicit LibraryEncoder(const Processor& processor) : processor_(processor) {}

  void encode(std::string_view text, TokenBuffer& out) override {
    std::vector<int> ids;
    check(processor_.Encode(text, &ids));
    out.append(ids);
  }

 private:
  const Processor& processor_;
};

class LibraryTokenizer final : public Tokenizer {
 public:
  LibraryTokenizer(const std::string& bytes, const TokenizerOptions& options) {
    check(processor_.LoadFromSerializedProto(bytes));
    const auto if_present = [](int id) { return id < 0 ? std::nullopt : std::optional(id); };
    info_ = {.options = options,
             .hash = fingerprint(std::as_bytes(std::span(bytes))),
             .vocab_size = processor_.GetPieceSize(),
             .bos_id = if_present(processor_.bos_id()),
             .eos_id = if_present(processor_.eos_id()),
             .eod_id = {},
             .pad_id = if_present(processor_.pad_id())};
  }

  std::unique_ptr<Encoder> make_encoder() const override {
    return std::make_unique<LibraryEncoder>(processor_);
  }

 private:
  std::optional<std::int32_t> find_token(std::string_view token) const override {
    const int id = processor_.PieceToId(token);
    return processor_.IdToPiece(id) == token ? std::optional(id) : std::nullopt;
  }

  // The library leaves control tokens out, so they are written between its results.
  std::string decode_checked(std::span<const std::int64_t> ids) const override {
    std::string text;
    for (auto start = ids.begin(); start != ids.end();) {
      const auto end = std::find_if(start, ids.end(), [&](int id) { return processor_.IsControl(id); });
      text += processor_.DecodeIds(std::vector<int>(start, end));
      if (end == ids.end()) break;
      text += processor_.IdToPiece(static_cast<int>(*end));
      start = end + 1;
    }
    return text;
  }

  Processor processor_;
};

// Whether the library treats a piece as the engine would.
bool engine_is_exact(const Proto& model, const Vocabulary& vocabulary, const Proto::Piece& piece) {
  if (piece.text.find(' ') != std::string_view::npos || std::isnan(piece.score)) return false;
  if (piece.type == Proto::kByte) return model.byte_fallback && fallback_byte(piece.text) >= 0;
  if (piece.type == Proto::kUserDefined) return true;
  // The library would match a control piece of one character in the text.
  if (piece.type == Proto::kControl || piece.type == Proto::kUnknown) return !utf8::is_one_char(piece.text);
  // It merges strings, not ids, so also characters that are not pieces.
  bool has_chars = piece.type == Proto::kNormal;
  utf8::for_each(piece.text, [&](char32_t, std::string_view c) {
    has_chars = has_chars && vocabulary.find(c) != kNoToken;
  });
  return has_chars;
}

// The highest score merges first, and equal scores share a rank.
std::vector<std::int32_t> ranks_by_score(const std::vector<Proto::Piece>& pieces) {
  std::vector<float> scores(pieces.size());
  std::ranges::transform(pieces, scores.begin(), &Proto::Piece::score);
  std::ranges::sort(scores, std::greater());
  std::vector<std::int32_t> ranks(pieces.size(), kNoRank);
  for (std::size_t id = 0; id < pieces.size(); ++id) {
    if (pieces[id].type != Proto::kNormal) continue;
    ranks[id] = std::ranges::lower_bound(scores, pieces[id].score, std::greater()) - scores.begin();
  }
  return ranks;
}

std::optional<BpeRecipe> recipe_if_exact(const Proto& model) {
  if (!model.is_bpe || model.maps_characters || model.whitespace_as_suffix || !model.escape_whitespaces)
    return {};
  BpeRecipe recipe;
  BpeSpec& spec = recipe.spec;
  spec.vocabulary = Vocabulary(model.pieces.size());
  std::vector<AddedToken> user_defined;
  int byte_pieces = 0;
  for (const Proto::Piece& piece : model.pieces) {
    if (piece.text.empty() || !simdjson::validate_utf8(piece.text) ||
        spec.vocabulary.find(piece.text) != kNoToken)
      return {};
    const std::int32_t id = spec.vocabulary.count();
    spec.vocabulary.add(piece.text, id);
    byte_pieces += piece.type == Proto::kByte;
    if (piece.type == Proto::kUnknown) spec.unknown_id = id;
    if (piece.type == Proto::kUserDefined) user_defined.push_back({std::string(piece.text), id});
    if (piece.type != Proto::kControl) continue;
    if (piece.text == model.bos_piece) recipe.bos_token = piece.text;
    if (piece.text == model.eos_piece) recipe.eos_token = piece.text;
    if (piece.text == model.pad_piece) recipe.pad_token = piece.text;
  }
  const auto is_exact = [&](const Proto::Piece& piece) {
    return engine_is_exact(model, spec.vocabulary, piece);
  };
  if (spec.unknown_id == kNoToken || byte_pieces != (model.byte_fallback ? 256 : 0) ||
      !std::ranges::all_of(model.pieces, is_exact)) {
    return {};
  }
  spec.merges = merges_from_ranks(spec.vocabulary, ranks_by_score(model.pieces));
  spec.byte_fallback = model.byte_fallback;
  spec.fuse_unknown = true;
  if (model.remove_extra_whitespaces) recipe.chain.squeeze_spaces();
  if (model.add_dummy_prefix) recipe.chain.prepend({std::string(kSpaceMarker)});
  recipe.chain.replace(" ", std::string(kSpaceMarker));
  recipe.chain.find_tokens(std::move(user_defined));
  return recipe;
}

}  // namespace

std::unique_ptr<Tokenizer> load_sentencepiece(const TokenizerOptions& options) {
  if (!options.special_tokens.empty()) {
    throw UsageError(
        "--tokenizer-special-tokens is not supported with a SentencePiece model: use its tokenizer.json");
  }
  return naming_file(options.model, [&]() -> std::unique_ptr<Tokenizer> {
    const std::string bytes = read_file(options.model);
    const std::optional<Proto> model = parse_sentencepiece(bytes);
    if (!model) {
      throw Error(
          "not a whole SentencePiece model. If it is a tokenizer.model like Llama 3's, give the "
          "tokenizer.json");
    }
    if (!options.sentencepiece_ignore_extra_whitespaces && model->remove_extra_whitespaces) {
      throw UsageError(
          "--no-tokenizer-sentencepiece-ignore-extra-whitespaces is not supported with a model that removes "
          "them");
    }
    if (std::optional<BpeRecipe> recipe = recipe_if_exact(*model))
      return make_bpe_tokenizer(*std::move(recipe), options);
    return std::make_unique<LibraryTokenizer>(bytes, options);
  });
}

}  // namespace dcp
