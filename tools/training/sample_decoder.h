// Shows a batch's samples as text, with the dataset, the document and the input line that each piece comes
// from.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "dcp/batch_reader.h"
#include "dcp/origins.h"

namespace dcp {
class Tokenizer;
}

namespace dcp::tools {

class SampleDecoder {
 public:
  // Without the job's tokenizer, it loads the one in the first dataset's manifest.
  explicit SampleDecoder(std::optional<TokenizerInfo> given) : given_(std::move(given)) {}

  // Whole samples, also where this rank has only a slice.
  std::string text(const BatchReader& reader, const Batch& batch);
  std::string json(const BatchReader& reader, const Batch& batch);

 private:
  std::string decode(const SamplePiece& piece);
  std::optional<DocumentOrigin> origin_of(const SamplePiece& piece);

  std::optional<TokenizerInfo> given_;
  std::shared_ptr<const Tokenizer> tokenizer_;
  std::map<std::string, DocumentOrigins> origins_;  // By dataset.
};

}  // namespace dcp::tools
