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

// Escaped for a terminal, and exact for a file or a pipe, which is how a document is taken out of a dataset.
std::string shown_document(std::string_view text);

}  // namespace dcp::tools
