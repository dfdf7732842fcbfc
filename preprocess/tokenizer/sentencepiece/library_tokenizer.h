// A SentencePiece model in the library's hands: it checks the file, decodes, and encodes all but unigram.
#pragma once

#include <memory>
#include <string>

#include "dcp/tokenizer.h"
#include "tokenizer/sentencepiece/model_proto.h"

namespace dcp {

std::unique_ptr<Tokenizer> make_library_tokenizer(const std::string& bytes, const SentencePieceProto& model,
                                                  const TokenizerOptions& options);

}  // namespace dcp
