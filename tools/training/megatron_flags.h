// The flags of a Megatron job that dcp does not implement. Each is refused by name, or known to leave the
// data alone. tests/peers/test_megatron_flags.py holds both lists to the parser of each release.
#pragma once

#include <string_view>

#include "common/command.h"

namespace dcp::tools {

// Declares the refused flags, and the few harmless ones that need no --ignore-unknown.
void declare_other_megatron_flags(Command& command);

// Whether this flag, such as "--lr", is known to leave a GPT job's samples and batches as they are.
bool is_harmless_megatron_flag(std::string_view flag);

}  // namespace dcp::tools
