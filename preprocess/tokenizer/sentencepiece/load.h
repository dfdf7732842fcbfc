// SentencePiece .model files: on the fast engine where that is exact, and else on the library.
#pragma once

#include <memory>

#include "dcp/tokenizer.h"

namespace dcp {

std::unique_ptr<Tokenizer> load_sentencepiece(const TokenizerOptions& options);

}  // namespace dcp
