// Loads the tokenizer that decodes a dataset. The function may run concurrently.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "dcp/tokenizer.h"

namespace dcp {

// Loads the tokenizer that `named` names, or else the one that the dataset's manifest has recorded. Returns
// null if there is neither. Throws if the dataset was made with another tokenizer.
std::unique_ptr<Tokenizer> tokenizer_of(const std::string& prefix,
                                        const std::optional<TokenizerInfo>& recorded,
                                        const TokenizerOptions& named);

}  // namespace dcp
