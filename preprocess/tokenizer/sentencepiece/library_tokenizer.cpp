#include "tokenizer/sentencepiece/library_tokenizer.h"

#include <sentencepiece_processor.h>

#include <algorithm>

#include "dcp/checksum.h"
#include "dcp/error.h"
#include "tokenizer/models/model.h"
#include "tokenizer/models/vocabulary.h"
#include "tokenizer/sentencepiece/unigram.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {
namespace {

using Processor = sentencepiece::SentencePieceProcessor;

void check(const sentencepiece::util::Status& status) {
  if (!status.ok()) throw Error(std::string("sentencepiece: ") + status.error_message());
}

// The library's trie throws for some damaged pieces, where the rest of it gives a status.
sentencepiece::util::Status load_into(Processor& processor, const std::string& bytes) try {
  return processor.LoadFromSerializedProto(bytes);
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception& error) {
  return {sentencepiece::util::StatusCode::kInvalidArgument, error.what()};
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
  LibraryTokenizer(const std::string& bytes, const SentencePieceProto& model, const TokenizerOptions& options)
      : adds_leading_space_(model.add_dummy_prefix),
        removes_extra_spaces_(model.remove_extra_whitespaces),
        has_decoding_map_(!model.decoding_map.empty()) {
    // The library trusts the maps, and would crash on a damaged one.
    for (const std::string_view stored : {model.character_map, model.decoding_map})
      const PrecompiledCharsMap checked(stored);
    check(load_into(processor_, bytes));
    if (model.model_type == SentencePieceProto::kUnigram) unigram_.emplace(model);
    const auto if_present = [](int id) { return id < 0 ? std::nullopt : std::optional(id); };
    info_ = {.options = options,
             .hash = fingerprint(std::as_bytes(std::span(bytes))),
             .directory = {},
             .vocab_size = processor_.GetPieceSize(),
             .bos_id = if_present(processor_.bos_id()),
             .eos_id = if_present(processor_.eos_id()),
             .eod_id = {},
             .pad_id = if_present(processor_.pad_id())};
  }

  std::unique_ptr<Encoder> make_encoder() const override {
    return unigram_ ? unigram_->make_encoder() : std::make_unique<LibraryEncoder>(processor_);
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

  // The library cannot decode a token in the middle of a text, so this function repeats its rules.
  bool decode_checked_token(std::int32_t id, bool at_start, std::string& text) const override {
    if (has_decoding_map_) {
      throw Error(
          "this SentencePiece model has denormalization rules, so its tokens cannot be decoded one at a "
          "time");
    }
    std::string_view piece = processor_.IdToPiece(id);
    if (processor_.IsControl(id)) {
      text += piece;
      return true;
    }
    if (processor_.IsByte(id)) {
      text += static_cast<char>(fallback_byte(piece));
      return false;
    }
    if (processor_.IsUnknown(id)) {
      const std::string surface = processor_.DecodeIds(std::vector<int>{id});
      text += surface;
      return at_start && surface.empty();
    }
    if (at_start && (adds_leading_space_ || removes_extra_spaces_) && piece.starts_with(kSpaceMarker))
      piece.remove_prefix(kSpaceMarker.size());
    utf8::for_each(piece, [&](char32_t, std::string_view c) { text += c == kSpaceMarker ? " " : c; });
    return at_start && piece.empty() && removes_extra_spaces_;
  }

  const bool adds_leading_space_;
  const bool removes_extra_spaces_;
  const bool has_decoding_map_;
  Processor processor_;
  std::optional<Unigram> unigram_;
};

}  // namespace

std::unique_ptr<Tokenizer> make_library_tokenizer(const std::string& bytes, const SentencePieceProto& model,
                                                  const TokenizerOptions& options) {
  return std::make_unique<LibraryTokenizer>(bytes, model, options);
}

}  // namespace dcp
