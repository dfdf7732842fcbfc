// Showing a dataset's tokens as text.
#pragma once

#include <string>
#include <string_view>

#include "dcp/internal/dataset_tokenizer.h"

namespace dcp::tools {

// Escaped for a terminal, and exact for a file or a pipe, which is how a document is taken out of a dataset.
std::string shown_document(std::string_view text);

}  // namespace dcp::tools
