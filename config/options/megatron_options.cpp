// The flags of a Megatron job that dcp does not implement. Each is refused by name, or is known to leave the
// data alone. The many harmless flags that need --ignore-unknown are in command_line/harmless_flags.h.
// A test fails if a release of Megatron has a flag that is in neither place.
#include "options/rows.h"

namespace dcp::config {

void add_megatron_rows(OptionTable& table) {
  table.ignore(kJobs,
               {"--num-dataset-builder-threads", "--dataloader-defer-npy-index-mmap",
                "--no-create-attention-mask-in-dataloader", "--validation-set-names",
                "--sft-tokenizer-prompt-format", "--max-position-embeddings", "--calculate-per-token-loss"});
  table.refuse(kJobs, {"--mock-data"}, "dcp reads real datasets only");
  table.refuse(kJobs, {"--fim-data"}, "dcp does not rearrange samples for fill-in-the-middle");
  table.refuse(kJobs, {"--perform-rl-step", "--vision-pretraining"},
               "dcp yields text samples for pre-training and SFT only");
  table.refuse(kJobs, {"--rampup-batch-size", "--decrease-batch-size-if-needed"},
               "give --step-batch-size-schedule");
  table.refuse(kJobs,
               {"--train-data-exact-num-epochs", "--train-doc-idx-path", "--train-sample-idx-path",
                "--train-shuffle-idx-path"},
               "dcp works out the indices from the number of samples");
  table.refuse(kJobs, {"--train-full-dataset"}, "give the dataset's size with --train-samples");
  table.refuse(kJobs, {"--yaml-cfg"}, "give the data settings as flags");
  table.refuse(
      kJobs, {"--use-checkpoint-args"},
      "dcp does not read checkpoints. Leave it out, and give the checkpoint's --seq-length and tokenizer "
      "flags");
  table.refuse(
      kJobs, {"--use-mp-args-from-checkpoint-args"},
      "dcp does not read checkpoints. Leave it out, and give the checkpoint's parallel sizes as flags");
  table.refuse(kJobs, {"--batch-size"}, "give --micro-batch-size");
  table.refuse(kJobs, {"--model-parallel-size"}, "give --tensor-model-parallel-size");

  // A dense mask changes neither the indices nor a plan. Python's Loader implements it.
  table.ignore(kPrepareCacheCommand | kPlanCommand | kFinding, {"--reset-attention-mask"});
  table.refuse(kBatchesCommand, {"--reset-attention-mask"},
               "these batches have no dense mask; see --dataloader-inter-document-masking");

  // The type chooses Megatron's sampler, which does not change the indices.
  table.ignore(kPrepareCacheCommand, {"--dataloader-type"});
  const auto check_type = [](const Option&, const std::string& type) {
    if (type != "single" && type != "external")
      throw UsageError("--dataloader-type " + type + " is not supported: only single is");
  };
  table.add_parsed("--dataloader-type", check_type, "").only(kJobs & ~kPrepareCacheCommand).hidden();
}

}  // namespace dcp::config
