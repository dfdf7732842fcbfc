#include <CLI/CLI.hpp>

#include "tools/training/batch_text.h"
#include "tools/training/job_flags.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only a wrongly declared flag throws.
  dcp::tools::Command command("dcp-batches", "Prints the batches that one rank of a training job reads.");
  CLI::App& flags = command.flags();
  std::int64_t step = 0;
  std::int64_t steps = 1;
  int rank = 0;
  int validation_set = 0;
  std::string split = "train";
  bool json = false;
  flags.add_option("--step", step, "The first step; 0, the default, is Megatron's iteration 1");
  flags.add_option("--steps", steps, "How many steps (default: 1)");
  flags.add_option("--rank", rank, "The global rank (default: 0)");
  flags.add_option("--from", split, "Default: train")->check(CLI::IsMember({"train", "valid", "test"}));
  flags.add_option("--validation-set", validation_set, "Which of --multiple-validation-sets (default: 0)");
  flags.add_flag("--json", json, "Print a line of JSON for each micro-batch, in place of a table");
  dcp::tools::JobFlags job(command);
  command.refuse_flag("--reset-attention-mask", "batches have no attention mask");
  command.refuse_flag("--dataloader-inter-document-masking", "batches have no cu_seqlens");

  return command.run(argc, argv, [&] {
    dcp::LoaderOptions options = job.options();
    options.rank = rank;
    options.validation_set = validation_set;
    for (const dcp::Split named : dcp::kSplits) {
      if (name_of(named) == split) options.split = named;
    }
    dcp::tools::print_batches(options, step, steps, json);
  });
}
