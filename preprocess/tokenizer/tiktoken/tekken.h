// Reads Mistral's tekken.json. The reference is the Tekkenizer of `mistral-common`.
#pragma once

#include <memory>
#include <string>

#include "dcp/tokenizer.h"

namespace dcp {

std::unique_ptr<Tokenizer> load_tekken(const std::string& path, const TokenizerOptions& options);

}  // namespace dcp
