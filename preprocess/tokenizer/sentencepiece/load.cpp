#include "tokenizer/sentencepiece/load.h"

#include <algorithm>
#include <format>

#include "dcp/checksum.h"
#include "dcp/file.h"
#include "tokenizer/bpe/ranked_merges.h"
#include "tokenizer/files/json_file.h"
#include "tokenizer/sentencepiece/library_tokenizer.h"
#include "tokenizer/sentencepiece/normalizer.h"
#include "tokenizer/subword_tokenizer.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {
namespace {

using Proto = SentencePieceProto;

// Whether the library treats a piece as the engine would.
bool engine_is_exact(const Proto& model, const Vocabulary& vocabulary, const Proto::Piece& piece) {
  if (piece.text.contains(' ')) return false;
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

std::optional<BpeParts> parts_if_exact(const Proto& model) {
  if (model.model_type != Proto::kBpe) return {};
  BpeParts parts;
  BpeSpec& spec = parts.spec;
  spec.vocabulary = Vocabulary(model.pieces.size());
  std::vector<AddedToken> user_defined;
  int byte_pieces = 0;
  for (const Proto::Piece& piece : model.pieces) {
    if (spec.vocabulary.find(piece.text) != kNoToken) return {};
    const std::int32_t id = spec.vocabulary.count();
    spec.vocabulary.add(piece.text, id);
    byte_pieces += piece.type == Proto::kByte;
    if (piece.type == Proto::kUnknown) spec.unknown_id = id;
    if (piece.type == Proto::kUserDefined) user_defined.push_back({std::string(piece.text), id});
    if (piece.type != Proto::kControl) continue;
    if (piece.text == model.bos_piece) parts.bos_token = piece.text;
    if (piece.text == model.eos_piece) parts.eos_token = piece.text;
    if (piece.text == model.pad_piece) parts.pad_token = piece.text;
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
  if (!model.character_map.empty() || model.remove_extra_whitespaces || model.whitespace_as_suffix) {
    const std::string identity =
        std::format("{} {} {} {}", fingerprint(std::as_bytes(std::span(model.character_map))),
                    model.remove_extra_whitespaces, model.whitespace_as_suffix, model.add_dummy_prefix);
    parts.chain.normalize(std::make_unique<SentencePieceNormalizer>(model, " "), identity,
                          {.adds_leading_space = model.add_dummy_prefix && !model.whitespace_as_suffix});
  } else if (model.add_dummy_prefix) {
    parts.chain.prepend({std::string(kSpaceMarker)});
  }
  parts.chain.replace(" ", std::string(kSpaceMarker));
  parts.chain.find_tokens(user_defined);
  return parts;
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
    if (!model)
      throw Error("not a whole SentencePiece model, nor any other kind of tokenizer file that dcp knows");
    if (!model->escape_whitespaces) throw Error("a model without escape_whitespaces is not supported");
    if (!options.sentencepiece_ignore_extra_whitespaces && model->remove_extra_whitespaces) {
      throw UsageError(
          "--no-tokenizer-sentencepiece-ignore-extra-whitespaces is not supported with a model that removes "
          "them");
    }
    if (std::optional<BpeParts> parts = parts_if_exact(*model))
      return make_tokenizer(*std::move(parts), options);
    return make_library_tokenizer(bytes, *model, options);
  });
}

}  // namespace dcp
