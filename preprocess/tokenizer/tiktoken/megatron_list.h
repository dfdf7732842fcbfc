// Megatron's TikTokenizer files: a JSON list of {rank, token_bytes}. The reference is `tiktoken`.
#pragma once

#include <memory>
#include <string>

#include "dcp/tokenizer.h"

namespace dcp {

std::unique_ptr<Tokenizer> load_megatron_list(const std::string& path, const TokenizerOptions& options);

}  // namespace dcp
