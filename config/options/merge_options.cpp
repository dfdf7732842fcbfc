// All the options of dcp-merge: its own, and those that every command has.
#include "options/rows.h"

namespace dcp::config {

void add_merge_rows(OptionTable& table, MergeOptions& merge) {
  table.group("Merging datasets", kMergeCommand);
  table
      .add("--input PATH", merge.inputs,
           "The datasets to merge, in order. Give a prefix, or a folder for all the datasets in it, sorted "
           "by name.")
      .accumulates()
      .required();
  table.add("--output-prefix PREFIX", merge.output_prefix, "The output is PREFIX.bin and PREFIX.idx.")
      .required();
  table.add("--multimodal", merge.multimodal,
            "Merges multimodal datasets, which store a mode for each sequence.");
  table.add("--overwrite", merge.overwrite, "Replaces an existing dataset that has the same prefix.");
}

void add_general_rows(OptionTable& table, Settings& settings) {
  table.group("General", kCommands);
  table
      .add("--ignore-unknown", settings.ignore_unknown,
           "Skips the flags that dcp does not use, so that you can pass a Megatron job's whole command line. "
           "A flag that is known to change the data in a way that dcp lacks is still an error.")
      .only(kJobCommands);
  table.add("--json", settings.json, "Prints each result as one line of JSON.");
  table.add("--help", settings.help, "Prints the command's options.").alias("-h");
  table.add("--version", settings.version, "Prints dcp's version.");
}

void add_merge_command_rows(OptionTable& table, Settings& settings) {
  add_merge_rows(table, settings.merge);
  add_general_rows(table, settings);
}

}  // namespace dcp::config
