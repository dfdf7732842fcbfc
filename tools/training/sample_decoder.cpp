#include "training/sample_decoder.h"

#include <format>

#include "common/decoded_text.h"
#include "common/json_text.h"
#include "dcp/error.h"
#include "dcp/internal/printable.h"
#include "dcp/manifest.h"

namespace dcp::tools {

std::string SampleDecoder::decode(const SamplePiece& piece) {
  if (!tokenizer_) {
    // The loader has already checked a tokenizer that the flags name.
    const std::optional<Manifest> manifest = given_ ? std::nullopt : read_current_manifest(piece.dataset);
    tokenizer_ = tokenizer_of(piece.dataset, manifest ? manifest->provenance.tokenizer : std::nullopt,
                              given_ ? given_->options : TokenizerOptions());
    if (!tokenizer_)
      throw UsageError(piece.dataset + " records no tokenizer, so --decode needs --tokenizer-model");
  }
  return tokenizer_->decode(piece.ids);
}

std::optional<DocumentOrigin> SampleDecoder::origin_of(const SamplePiece& piece) {
  return origins_.try_emplace(piece.dataset, piece.dataset).first->second.find(piece.document);
}

std::string SampleDecoder::text(const BatchReader& reader, const Batch& batch) {
  std::string out;
  for (const SampleId& sample : batch.samples) {
    out +=
        std::format("=== step {}, micro-batch {}, sample {}\n", batch.step, batch.microbatch, sample.number);
    for (const SamplePiece& piece : reader.pieces_of(sample.number)) {
      const std::optional<DocumentOrigin> origin = origin_of(piece);
      out += std::format("--- {}, document {}, tokens {} to {}{}\n{}\n", printable(piece.dataset),
                         piece.document, piece.first_token, piece.first_token + std::ssize(piece.ids) - 1,
                         origin ? std::format(", from {}:{}", printable(origin->file), origin->line) : "",
                         printable_lines(decode(piece)));
    }
  }
  return out;
}

std::string SampleDecoder::json(const BatchReader& reader, const Batch& batch) {
  Json pieces = Json::array();
  for (const SampleId& sample : batch.samples) {
    for (const SamplePiece& piece : reader.pieces_of(sample.number)) {
      pieces.push_back({{"sample", sample.number},
                        {"dataset", piece.dataset},
                        {"document", piece.document},
                        {"first_token", piece.first_token},
                        {"tokens", piece.ids.size()},
                        {"text", decode(piece)}});
      pieces.back().update(describe_origin(origin_of(piece)));
    }
  }
  return to_text(pieces);
}

}  // namespace dcp::tools
