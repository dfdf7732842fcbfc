// Reads a command line into the table of options, and writes the text of --help. Nothing here prints.
#pragma once

#include <string>
#include <string_view>

#include "dcp/config/option_table.h"

namespace dcp::config {

// Fills the table's settings from `arguments`, which do not include the program's name. Returns warnings
// about the flags that --ignore-unknown skipped. Throws UsageError. With --help or --version, no flag is
// required.
Words parse_command_line(OptionTable& table, const Words& arguments);

std::string help_text(const OptionTable& table);

// Whether a flag such as "--lr" is one of Megatron's that never change a GPT job's samples or batches.
bool is_harmless_megatron_flag(std::string_view flag);

}  // namespace dcp::config
