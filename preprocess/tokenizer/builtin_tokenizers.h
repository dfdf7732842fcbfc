// The tokenizers that need no file.
#pragma once

#include <memory>

#include "dcp/tokenizer.h"

namespace dcp {

// Each UTF-8 byte is its own id, and 256 is the EOD.
std::unique_ptr<Tokenizer> make_byte_tokenizer(const TokenizerOptions& options);
// Megatron's NullTokenizer: the text is the ids, in decimal, between single spaces.
std::unique_ptr<Tokenizer> make_null_tokenizer(const TokenizerOptions& options);

}  // namespace dcp
