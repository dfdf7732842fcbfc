// Reads a tiktoken rank file, whose lines each hold a token in base64 and its rank. Kimi-K2's tiktoken.model
// and Llama 3's original tokenizer.model are such files. The reference is `tiktoken`, with all special tokens
// allowed.
#pragma once

#include <memory>
#include <string>

#include "dcp/tokenizer.h"

namespace dcp {

std::unique_ptr<Tokenizer> load_rank_file(const std::string& path, const TokenizerOptions& options);

}  // namespace dcp
