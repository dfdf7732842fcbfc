#include "training/megatron_flags.h"

#include <algorithm>
#include <ranges>

#include "common/flag_group.h"
#include "dcp/error.h"
#include "training/harmless_flags.h"

namespace dcp::tools {

void declare_other_megatron_flags(Command& command) {
  for (const char* name :
       {"--num-dataset-builder-threads", "--dataloader-defer-npy-index-mmap",
        "--no-create-attention-mask-in-dataloader", "--validation-set-names", "--object-storage-cache-path",
        "--sft-tokenizer-prompt-format", "--max-position-embeddings", "--calculate-per-token-loss"}) {
    command.ignore_flag(name);
  }
  const auto refuse = [&](std::initializer_list<const char*> names, const char* reason) {
    for (const char* name : names) command.refuse_flag(name, reason);
  };
  refuse({"--mock-data"}, "dcp reads real datasets only");
  refuse({"--fim-data"}, "dcp does not rearrange samples for fill-in-the-middle");
  refuse({"--perform-rl-step", "--vision-pretraining"},
         "dcp yields text samples for pre-training and SFT only");
  refuse({"--rampup-batch-size", "--decrease-batch-size-if-needed"}, "give --step-batch-size-schedule");
  refuse({"--train-data-exact-num-epochs", "--train-doc-idx-path", "--train-sample-idx-path",
          "--train-shuffle-idx-path"},
         "dcp works out the indices from the number of samples");
  refuse({"--train-full-dataset"}, "give the dataset's size with --train-samples");
  refuse({"--yaml-cfg"}, "give the data settings as flags");
  refuse({"--use-checkpoint-args"},
         "dcp does not read checkpoints. Leave it out, and give the checkpoint's --seq-length and tokenizer "
         "flags");
  refuse({"--use-mp-args-from-checkpoint-args"},
         "dcp does not read checkpoints. Leave it out, and give the checkpoint's parallel sizes as flags");
  refuse({"--batch-size"}, "give --micro-batch-size");
  refuse({"--model-parallel-size"}, "give --tensor-model-parallel-size");
  const auto check_type = [](const std::string& type) {
    if (type != "single" && type != "external")
      throw UsageError("--dataloader-type " + type + " is not supported: only single is");
  };
  FlagGroup{command.flags(), ""}.call("--dataloader-type", check_type);
}

bool is_harmless_megatron_flag(std::string_view flag) {
  return flag.starts_with("--") && flag.size() > 2 &&
         std::ranges::any_of(kHarmlessFlags, [&](std::string_view group) {
           return std::ranges::any_of(group | std::views::split(' '), [&](const auto name) {
             return std::string_view(name) == flag.substr(2);
           });
         });
}

}  // namespace dcp::tools
