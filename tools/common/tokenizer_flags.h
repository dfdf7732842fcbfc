#pragma once

#include "common/command.h"
#include "dcp/tokenizer_info.h"

namespace dcp::tools {

// Declares Megatron's tokenizer flags. `options` must outlive the parsing.
void add_tokenizer_flags(Command& command, TokenizerOptions& options);

}  // namespace dcp::tools
