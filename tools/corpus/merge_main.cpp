#include <CLI/CLI.hpp>

#include "common/command.h"
#include "corpus/merge_command.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only a wrongly declared flag throws.
  dcp::tools::Command command("dcp-merge",
                              "Joins datasets end to end, as Megatron's merge_datasets.py does.");
  dcp::MergeOptions options;
  bool json = false;
  CLI::App& app = command.flags();
  dcp::tools::take_words(
      app.add_option("--input", options.inputs, "Folders of datasets, or prefixes, in order"))
      ->required();
  app.add_option("--output-prefix", options.output_prefix, "Writes PREFIX.{bin,idx}")->required();
  app.add_flag("--multimodal", options.multimodal, "The datasets have a mode for each sequence");
  app.add_flag("--overwrite", options.overwrite, "Replace the dataset that is there");
  app.add_flag("--json", json, "Print the summary as JSON");
  return command.run(argc, argv, [&] { dcp::tools::run_merge(options, json); });
}
