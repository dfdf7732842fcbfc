#include <CLI/CLI.hpp>

#include "training/batch_text.h"
#include "training/job_flags.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only a wrongly declared flag throws.
  dcp::tools::Command command("dcp-batches", "Prints the batches that one rank of a training job reads.");
  CLI::App& flags = command.flags();
  dcp::tools::BatchRequest request;
  int rank = 0;
  int validation_set = 0;
  std::string split = "train";
  flags.add_option("--step", request.first_step, "The first step; 0, the default, is Megatron's iteration 1");
  flags.add_option("--steps", request.steps, "How many steps (default: 1)");
  flags.add_option("--rank", rank, "The global rank (default: 0)");
  flags.add_option("--from", split, "Default: train")->check(CLI::IsMember({"train", "valid", "test"}));
  flags.add_option("--validation-set", validation_set, "Which of --multiple-validation-sets (default: 0)");
  flags.add_flag("--json", request.json, "Print a line of JSON for each micro-batch, in place of a table");
  flags.add_flag("--decode", request.decode,
                 "Print each sample's text, with the documents that it comes from");
  dcp::tools::JobFlags job(command);
  flags.get_option("--step")->excludes("--consumed-samples");
  command.refuse_flag("--reset-attention-mask",
                      "these batches have no dense mask; see --dataloader-inter-document-masking");

  return command.run(argc, argv, [&] {
    dcp::LoaderOptions options = job.options();
    options.rank = rank;
    options.log_all_ranks = true;  // No other rank runs that could give the warnings.
    options.validation_set = validation_set;
    for (const dcp::Split named : dcp::kSplits) {
      if (name_of(named) == split) options.split = named;
    }
    options.log = [&](dcp::LogLevel level, const std::string& message) {
      if (level == dcp::LogLevel::kWarning) command.warn(message);
    };
    dcp::tools::print_batches(options, request);
  });
}
