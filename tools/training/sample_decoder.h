// Shows a batch's samples as text, with the dataset and the document that each piece comes from.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "dcp/batch_reader.h"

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

  std::optional<TokenizerInfo> given_;
  std::shared_ptr<const Tokenizer> tokenizer_;
};

}  // namespace dcp::tools
