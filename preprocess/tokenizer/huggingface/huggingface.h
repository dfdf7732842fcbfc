// Hugging Face's tokenizer files. The reference is `tokenizers` 0.23, with truncation and padding off.
#pragma once

#include <memory>
#include <string>

#include "dcp/tokenizer.h"

namespace dcp {

std::unique_ptr<Tokenizer> load_huggingface(const std::string& json_path, const TokenizerOptions& options);
// GPT-2's pipeline around options.vocab_file and options.merge_file.
std::unique_ptr<Tokenizer> load_vocab_and_merges(const TokenizerOptions& options);

}  // namespace dcp
