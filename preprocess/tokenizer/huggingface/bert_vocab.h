// Megatron's tokenizer types BertWordPieceLowerCase and BertWordPieceCase.
#pragma once

#include <memory>

#include "dcp/tokenizer.h"

namespace dcp {

// Puts BERT's pipeline around options.vocab_file. Without that file, it loads the hub model that Megatron
// loads.
std::unique_ptr<Tokenizer> load_megatron_bert(const TokenizerOptions& options);

}  // namespace dcp
