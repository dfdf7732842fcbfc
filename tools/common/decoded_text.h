// Showing a dataset's tokens as text.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "dcp/tokenizer.h"

namespace dcp::tools {

// The tokenizer that `named` names, or else the recorded one; never one other than the dataset was made with.
// Null if there is neither.
std::unique_ptr<Tokenizer> tokenizer_of(const std::string& prefix,
                                        const std::optional<TokenizerInfo>& recorded,
                                        const TokenizerOptions& named);

// A corpus is other people's text, and must not get to drive the terminal.
std::string printable(std::string_view text);

}  // namespace dcp::tools
