#include "training/job_flags.h"

#include <algorithm>
#include <utility>

#include "common/flag_group.h"
#include "common/tokenizer_flags.h"
#include "dcp/error.h"
#include "dcp/tokenizer.h"
#include "training/megatron_flags.h"

namespace dcp::tools {

JobFlags::JobFlags(Command& command, Serves serves) : app_(command.flags()), serves_(serves) {
  command.offer_ignore_unknown(is_harmless_megatron_flag);
  add_source_flags(command.flags());
  add_order_flags(command.flags());
  add_batch_flags(command.flags());
  grid_.declare(command.flags());
  packing_.declare(command.flags());
  add_cache_flags(command.flags());
  add_tokenizer_flags(command, tokenizer_);
  declare_other_megatron_flags(command);
}

void JobFlags::add_source_flags(CLI::App& app) {
  DataOptions& data = options_.data;
  const FlagGroup group{app, "Data"};
  group.list("--data-path", data.data_path, "Dataset prefixes, or weights and prefixes in turn");
  group.value("--data-args-path", data.data_args_path, "A file with the words of --data-path");
  group.value("--split", data.split, "Ratios of train, valid and test (default: \"969, 30, 1\")");
  group.list("--train-data-path", data.train_data_path, "As --data-path, for training alone");
  group.list("--valid-data-path", data.valid_data_path, "The same for validation");
  group.list("--test-data-path", data.test_data_path, "The same for testing");
  group.value("--per-split-data-args-path", data.per_split_data_args_path,
              "A JSON file with those three lists, as train, valid and test");
  group.value("--data-file-list", data.data_file_list, "Argonne's lines of `weight prefix [corpus]`");
  group.toggle("--blend-sample-in-corpus", data.blend_sample_in_corpus, "Interleave each corpus's files");
  group.toggle("--shuffle-sample-in-corpus,--shuffle-sample", data.shuffle_sample_in_corpus,
               "Shuffle each corpus's samples");
}

void JobFlags::add_order_flags(CLI::App& app) {
  DataOptions& data = options_.data;
  const FlagGroup group{app, "Samples"};
  group.value("--seq-length,--encoder-seq-length", data.seq_length, "Tokens in a sample (required)");
  FlagGroup{app, ""}.value("--max-seq-length-per-sample", max_sample_length_);
  group.value("--seed", data.seed, "Default: 1234");
  group.value("--global-batch-size", global_batch_size_, "Default: micro-batch x data-parallel size");
  group.value("--step-batch-size-schedule", data.step_batch_size_schedule,
              "Batch sizes by tokens consumed, such as \"0:768 250B:1536\"");
  group.value("--train-iters", data.train_iters, "Steps of training");
  group.value("--train-samples", data.train_samples, "Samples of training, in place of --train-iters");
  group
      .list("--phase-transition-iterations", data.phase_transition_iterations,
            "Steps at which a new phase starts, such as 100,200")
      ->delimiter(',');
  group.value("--eval-iters", data.eval_iters, "Steps in a round of evaluation (default: 100)");
  group.value("--eval-interval", data.eval_interval, "Steps between rounds (default: one round)");
  group.value("--eval-global-batch-size", data.eval_global_batch_size, "Default: --global-batch-size");
  group.value("--start-eval-at-iter", data.start_eval_at_iter, "No validation before this step");
  group.toggle("--skip-train", data.skip_train, "Count one round of validation");
  group.toggle("--full-validation", data.full_validation, "Validate on every sample, once");
  group.toggle("--multiple-validation-sets", data.multiple_validation_sets,
               "Keep the datasets of --valid-data-path apart");
  group.toggle("--keep-last-partial-validation-sequence", data.drop_last_partial_validation_sequence,
               "Pad it in place of dropping it", false);
  group.toggle("--sft", data.sft, "Each document is a sample, with the loss mask of dcp-preprocess --sft");
  group.toggle("--use-varlen-dataset", data.use_varlen_dataset, "Each document is a sample");
  const auto set_overflow = [&data](const std::string& name) {
    data.overflow = static_cast<Overflow>(std::ranges::find(kOverflowNames, name) - kOverflowNames.begin());
  };
  group.call("--overflow", set_overflow, "For a document past --seq-length (default: error)")
      ->check(CLI::IsMember(std::vector<std::string>(kOverflowNames.begin(), kOverflowNames.end())));
  group.value("--mid-level-dataset-surplus", data.mid_level_dataset_surplus,
              "Spare samples in each dataset of a blend (default: 0.005)");
}

void JobFlags::add_batch_flags(CLI::App& app) {
  const FlagGroup group{app, "Batches"};
  group.value("--micro-batch-size", micro_batch_size_, "Default: 1");
  group.value("--eval-micro-batch-size", options_.eval_micro_batch_size, "Default: --micro-batch-size");
  group.value("--consumed-samples", options_.consumed_samples,
              "Start here, as after a checkpoint's consumed_train_samples");
  group.toggle("--whole-rows", options_.whole_rows, "Do not slice for context parallelism");
  group.toggle("--all-fields", options_.all_fields, "Give every pipeline stage every field");
  group.toggle("--dataloader-inter-document-masking", options_.dataloader_inter_document_masking,
               "Give cu_seqlens, and start positions again at each document");
  group.toggle("--reset-position-ids", options_.reset_position_ids, "Start positions again after each EOD");
  group.toggle("--eod-mask-loss", options_.eod_mask_loss, "Take no loss where the input is EOD");
  group.toggle("--allow-ambiguous-pad-tokens", options_.allow_ambiguous_pad_tokens,
               "Mask the pad id even where it is also EOS or EOD");
  group.value("--num-workers", options_.num_workers, "The loader's threads (default: 2)");
  group.value("--prefetch-batches", options_.prefetch_batches,
              "How far they read ahead (default: at least a step)");
  group.toggle("--log-all-ranks", options_.log_all_ranks, "By default only rank 0 logs");
  group.toggle("--no-mmap-bin-files", options_.mmap_bin_files, "Read tokens with pread", false);
  FlagGroup{app, ""}.value("--mtp-num-layers", mtp_layers_);
}

void JobFlags::add_cache_flags(CLI::App& app) {
  DataOptions& data = options_.data;
  const FlagGroup group{app, "Index cache"};
  group.value("--data-cache-path", data.data_cache_path, "Default: PREFIX/cache/GPTDataset_indices");
  const auto set_version = [&data](const std::string& version) {
    data.megatron_version = megatron_version_named(version);
  };
  group.call("--megatron-version", set_version,
             "0.19, 0.20, 0.21 or main (default: file names for all of them)");
  group.value("--per-dataset-sequences-path", data.per_dataset_sequences_path,
              "Megatron's file of sequence counts, which dcp-prepare-cache writes");
  group.toggle("--dataloader-fast-cache-load", options_.dataloader_fast_cache_load,
               "Make a loader fail where it would have to build");
  group.value("--workers", data.builder_threads, "Threads that build (default: all cores)");
  group
      .value("--memory-budget", data.memory_budget_bytes,
             "For indices built at the same time, such as 16GB (default: half of the memory)")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->type_name("SIZE");

  // These are part of Megatron's cache names.
  const FlagGroup hidden{app, ""};
  hidden.value("--chat-template", data.chat_template);
  hidden.toggle("--use-gigatoken", data.use_gigatoken);
}

LoaderOptions JobFlags::options(const std::optional<Grid>& grid) const {
  LoaderOptions options = options_;
  const std::optional<TorchtitanConfig> file = grid_.train_config();
  std::optional<MegatronVersion> version = options.data.megatron_version;
  if (!version && serves_ == Serves::kAllRanks) version = MegatronVersion::kMain;
  options.grid = grid ? *grid : grid_.grid(file, version);
  grid_.check_world_size(options.grid);
  // Flags win over the file.
  std::optional<std::int64_t> micro_batch_size = micro_batch_size_;
  std::optional<std::int64_t> global_batch_size = global_batch_size_;
  if (file) {
    if (options.data.seq_length == 0) options.data.seq_length = file->seq_len;
    if (!options.data.train_iters && !options.data.train_samples) options.data.train_iters = file->steps;
    if (!micro_batch_size) micro_batch_size = file->local_batch_size;
    if (!global_batch_size && file->global_batch_size > 0) global_batch_size = file->global_batch_size;
    options.sequence_parallel = true;  // torchtitan's tensor parallelism always splits the sequence too.
  }
  if (max_sample_length_.value_or(options.data.seq_length) != options.data.seq_length) {
    throw UsageError(
        "--max-seq-length-per-sample differs from --seq-length, and dcp has one length for both. Give the "
        "samples' length as --seq-length");
  }
  packing_.apply(options);
  options.all_fields |= mtp_layers_ > 0;  // The stage that predicts further tokens reads the tokens too.
  if (global_batch_size_ && !options.data.step_batch_size_schedule.empty()) {
    throw UsageError("give either --global-batch-size or --step-batch-size-schedule");
  }
  // A whole list of Megatron's arguments has no data-parallel size, and a guess would give another cache.
  const CLI::Option* ignore_unknown = app_.get_option_no_throw("--ignore-unknown");
  const bool is_sized = global_batch_size || (!options.data.step_batch_size_schedule.empty() &&
                                              options.data.eval_global_batch_size);
  if (!is_sized && !file && !grid && ignore_unknown != nullptr && ignore_unknown->count() > 0 &&
      !grid_.fixes_data_parallel_size()) {
    throw UsageError(
        "without --global-batch-size, the number of samples depends on --data-parallel-size: give it, or "
        "--world-size");
  }
  options.micro_batch_size = micro_batch_size.value_or(1);
  if (options.micro_batch_size < 1 || !std::in_range<int>(options.micro_batch_size)) {
    throw UsageError("--micro-batch-size must be from 1 to 2147483647");
  }
  options.data.global_batch_size =
      global_batch_size.value_or(micro_batch_size.value_or(0) * options.grid.sizes().dp);
  if (tokenizer_.named()) {
    options.data.tokenizer = Tokenizer::read_info(tokenizer_);
  } else if (tokenizer_ != TokenizerOptions{}) {
    throw UsageError("the tokenizer flags need --tokenizer-model or --tokenizer-type");
  }
  return options;
}

}  // namespace dcp::tools
