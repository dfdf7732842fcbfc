// What every command does alike: parsing its flags, reporting errors and choosing the exit status.
#pragma once

#include <string_view>

#include "dcp/config/entry_point.h"
#include "dcp/config/row_sets.h"

namespace dcp::tools {

// Parses the command line and calls `body`. Returns 0 on success, 1 if the data or the system failed, and 2
// if the command line is wrong.
int run_command(config::EntryPoint command, int argc, char** argv, void (*body)(const config::Settings&),
                config::RowSet rows = config::add_all_rows);

// Prints a warning on standard error, under the name of the running command.
void warn(const config::Settings& settings, std::string_view message);

// The bodies of the commands.
void preprocess_main(const config::Settings& settings);
void inspect_main(const config::Settings& settings);
void merge_main(const config::Settings& settings);
void prepare_cache_main(const config::Settings& settings);
void batches_main(const config::Settings& settings);
void plan_main(const config::Settings& settings);
void find_main(const config::Settings& settings);

}  // namespace dcp::tools
