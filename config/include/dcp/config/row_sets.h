// The sets of rows that an OptionTable can be built from.
#pragma once

namespace dcp::config {

class OptionTable;
struct Settings;

using RowSet = void (*)(OptionTable& table, Settings& settings);

void add_all_rows(OptionTable& table, Settings& settings);
// Adds only the rows that dcp-merge takes. Many other rows call the loader or a tokenizer, and loading their
// shared libraries takes longer than a small merge.
void add_merge_command_rows(OptionTable& table, Settings& settings);

}  // namespace dcp::config
