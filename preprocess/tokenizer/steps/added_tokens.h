// Tokens that are found in the text as they are spelt, ahead of any splitting or merging.
#pragma once

#include <memory>
#include <vector>

#include "dcp/tokenizer.h"
#include "tokenizer/steps/step.h"

namespace dcp {

// The leftmost match wins. Among matches at the same position, the longest wins.
std::unique_ptr<Step> find_added_tokens(std::vector<AddedToken> tokens);

}  // namespace dcp
