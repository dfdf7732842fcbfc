// The options that say which samples a training job reads, and in which batches.
#include <algorithm>
#include <utility>

#include "options/rows.h"

namespace dcp::config {
namespace {

void add_dataset_rows(OptionTable& table, DataOptions& data) {
  table.group("Datasets", kJobs);
  table
      .add("--data-path PREFIX", data.data_path,
           "The datasets, each named by its path without .bin or .idx. To blend them, put a weight before "
           "each one: 0.7 web 0.3 code.")
      .python_type("Blend");
  table.add("--data-args-path FILE", data.data_args_path, "A text file that holds the value of --data-path.");
  table
      .add("--split RATIOS", data.split,
           "How each dataset is divided into training, validation and test data, as three ratios.")
      .default_is("969,30,1")
      .python_type("str | Sequence[float]");
  table
      .add("--train-data-path PREFIX", data.train_data_path,
           "The training datasets, written like --data-path. Use it instead of --data-path and --split.")
      .python_type("Blend");
  table
      .add("--valid-data-path PREFIX", data.valid_data_path,
           "The validation datasets, written like --data-path.")
      .python_type("Blend");
  table.add("--test-data-path PREFIX", data.test_data_path, "The test datasets, written like --data-path.")
      .python_type("Blend");
  table.add("--per-split-data-args-path FILE", data.per_split_data_args_path,
            "A JSON file that lists each split's datasets under the keys train, valid and test.");
  table.add(
      "--data-file-list FILE", data.data_file_list,
      "A list of datasets in the format of Argonne's Megatron-DeepSpeed. Each line has a weight, a prefix "
      "and optionally a corpus name.");
  table.add(
      "--blend-sample-in-corpus", data.blend_sample_in_corpus,
      "Interleaves the datasets of each corpus in --data-file-list, instead of reading one after another.");
  table
      .add("--shuffle-sample-in-corpus", data.shuffle_sample_in_corpus,
           "Shuffles the samples within each corpus in --data-file-list.")
      .alias("--shuffle-sample");
}

void add_sample_rows(OptionTable& table, Settings& settings) {
  DataOptions& data = settings.loader.data;
  table.group("Samples", kJobs);
  table.add("--seq-length", data.seq_length, "The number of tokens in a sample. A training job must give it.")
      .alias("--encoder-seq-length")
      .default_is("");
  table
      .add("--max-seq-length-per-sample", settings.job.max_seq_length_per_sample,
           "Accepted only if it equals --seq-length.")
      .hidden();
  table.add("--seed", data.seed, "The seed for shuffling documents and samples.");
  table.add(
      "--sft", data.sft,
      "Reads chat data that was made with dcp-preprocess --sft. Each conversation is one sample, with its "
      "stored loss mask. If the blend also has plain text, each of its documents is one sample.");
  table.add("--preference", data.preference,
            "Reads pairs that were made with dcp-preprocess --preference. A pair fills two neighbouring rows "
            "of one micro-batch, with the chosen answer first.");
  table.add(
      "--use-varlen-dataset", data.use_varlen_dataset,
      "Makes each document one sample. By default, documents are concatenated and cut into equal samples.");
  table.add_enum(
      "--overflow", data.overflow, Words(kOverflowNames.begin(), kOverflowNames.end()),
      "What to do with a document that is longer than --seq-length, if each document is one sample.");
  table.add(
      "--mid-level-dataset-surplus", data.mid_level_dataset_surplus,
      "The fraction of extra samples to index in each dataset of a blend, so that no dataset runs out. If it "
      "is too small, the error gives the value that is needed.");
}

void add_step_rows(OptionTable& table, Settings& settings) {
  DataOptions& data = settings.loader.data;
  table.group("Training steps", kJobs);
  table
      .add("--global-batch-size", settings.job.global_batch_size,
           "The number of samples in one step, over all ranks.")
      .default_is("--micro-batch-size times the data-parallel size");
  table.add(
      "--step-batch-size-schedule SCHEDULE", data.step_batch_size_schedule,
      "Changes the global batch size during training. \"0:768 250B:1536\" starts at 768, and switches to "
      "1536 after 250 billion tokens.");
  table.add("--train-iters", data.train_iters, "The number of training steps.");
  table.add("--train-samples", data.train_samples,
            "The number of training samples. Give either this or --train-iters.");
  table.add("--epochs", data.epochs,
            "Trains on each sample exactly N times, instead of --train-iters. Validation and testing then "
            "read each sample once. The last step may be smaller than the others.");
  table.add(
      "--phase-transition-iterations", data.phase_transition_iterations,
      "The steps at which a new phase of training starts, such as 1000,5000. Each phase reads its datasets "
      "from the start, so give each phase its own --seed, or go on with --continue-from.");
  table.add("--consumed-samples", settings.loader.consumed_samples,
            "Starts reading after this many samples. To resume, give a checkpoint's consumed_train_samples.");
}

void add_evaluation_rows(OptionTable& table, LoaderOptions& loader) {
  DataOptions& data = loader.data;
  table.group("Evaluation", kJobs);
  table.add("--eval-iters", data.eval_iters, "The number of steps in each evaluation.");
  table.add("--eval-interval", data.eval_interval, "The number of training steps between evaluations.")
      .default_is("a single evaluation");
  table
      .add("--eval-global-batch-size", data.eval_global_batch_size,
           "The global batch size during evaluation.")
      .default_is("--global-batch-size");
  table
      .add("--eval-micro-batch-size", loader.eval_micro_batch_size, "The micro-batch size during evaluation.")
      .default_is("--micro-batch-size");
  table.add("--start-eval-at-iter", data.start_eval_at_iter,
            "Counts no evaluations before this training step.");
  table.add("--skip-train", data.skip_train,
            "Says that the job only evaluates, so it needs validation samples for a single evaluation.");
  table.add(
      "--full-validation", data.full_validation,
      "Validates on every validation sample exactly once. The validation datasets cannot have weights.");
  table.add(
      "--multiple-validation-sets", data.multiple_validation_sets,
      "Keeps each dataset of --valid-data-path as a separate validation set, instead of blending them.");
  table
      .add("--validation-set", loader.validation_set,
           "The validation set to read with --multiple-validation-sets, counted from 0.")
      .only(kBatchesCommand | kPythonLoader | kFinding);
  table.add("--keep-last-partial-validation-sequence", data.drop_last_partial_validation_sequence,
            "Pads the last validation sample if it is too short, instead of dropping it.");
}

void add_batch_rows(OptionTable& table, Settings& settings) {
  LoaderOptions& loader = settings.loader;
  table.group("Batches", kJobs);
  table.add("--micro-batch-size", settings.job.micro_batch_size, "The number of samples in one micro-batch.")
      .default_is("1");
  table
      .add("--pad-to-multiple-of", loader.pad_to_multiple_of,
           "Pads the rows of variable-length samples only to the longest one in their micro-batch, rounded "
           "up to a multiple of N.")
      .default_is("rows of --seq-length tokens");
  table
      .add("--whole-rows", loader.whole_rows,
           "Gives every context-parallel rank whole samples. Use it if your framework slices them itself.")
      .only(kJobs | kPythonRerouter);
  table.add(
      "--all-fields", loader.all_fields,
      "Gives every pipeline stage all fields of a batch. By default a stage gets only the fields it needs.");
  table
      .add("--mtp-num-layers", settings.job.mtp_num_layers,
           "The number of multi-token prediction layers. A number above 0 turns on --all-fields.")
      .hidden();
  table.add(
      "--dataloader-inter-document-masking", loader.dataloader_inter_document_masking,
      "Adds cu_seqlens, so that attention stays within each document, and restarts position ids at each "
      "document.");
  table.add("--reset-position-ids", loader.reset_position_ids, "Restarts position ids after each EOD token.");
  table.add("--eod-mask-loss", loader.eod_mask_loss, "Sets the loss mask to 0 where the input token is EOD.");
  table.add("--allow-ambiguous-pad-tokens", loader.allow_ambiguous_pad_tokens,
            "Masks the tokenizer's pad id out of the loss even if that id is also the EOS or EOD id.");
}

void add_reading_rows(OptionTable& table, LoaderOptions& loader) {
  table.group("Reading", kJobs);
  table.add(
      "--num-workers", loader.num_workers,
      "The number of threads that prefetch batches. More start while reads wait for storage. The batches are "
      "the same for any number.");
  table
      .add("--prefetch-batches", loader.prefetch_batches,
           "The number of micro-batches to prefetch. For variable-length samples it counts steps.")
      .default_is("at least one step");
  table.add("--no-mmap-bin-files", loader.mmap_bin_files,
            "Reads the .bin files with pread, instead of mapping them into memory.");
  table.add("--log-all-ranks", loader.log_all_ranks, "Logs on every rank. By default only rank 0 logs.");
}

// `file` is the torchtitan configuration, if there is one. Flags win over it.
void resolve_batch_sizes(const Settings& settings, const std::optional<TorchtitanConfig>& file, bool has_grid,
                         LoaderOptions& options) {
  std::optional<std::int64_t> micro_batch_size = settings.job.micro_batch_size;
  std::optional<std::int64_t> global_batch_size = settings.job.global_batch_size;
  const bool has_schedule = !options.data.step_batch_size_schedule.empty();
  if (global_batch_size && has_schedule)
    throw UsageError("give either --global-batch-size or --step-batch-size-schedule");
  if (file) {
    if (!micro_batch_size) micro_batch_size = file->local_batch_size;
    if (!global_batch_size && file->global_batch_size > 0) global_batch_size = file->global_batch_size;
  }
  // Megatron's command line has no data-parallel size, and a wrong guess would build a cache for another job.
  const bool is_sized = global_batch_size || (has_schedule && options.data.eval_global_batch_size);
  if (settings.ignore_unknown && !is_sized && !file && !has_grid && !is_data_parallel_size_known(settings)) {
    throw UsageError(
        "without --global-batch-size, the number of samples depends on --data-parallel-size: give it, or "
        "--world-size");
  }
  options.micro_batch_size = micro_batch_size.value_or(1);
  if (options.micro_batch_size < 1 || !std::in_range<int>(options.micro_batch_size))
    throw UsageError("--micro-batch-size must be from 1 to 2147483647");
  options.data.global_batch_size =
      global_batch_size.value_or(micro_batch_size.value_or(0) * options.grid.sizes().dp);
}

void resolve_sample_counts(const std::vector<std::int64_t>& counts, LoaderOptions& options) {
  if (counts.empty()) return;
  if (counts.size() != kSplits.size()) throw UsageError("--sample-counts takes one count for each split");
  std::ranges::transform(counts, options.data.sample_counts.emplace().begin(),
                         [](std::int64_t count) { return count < 0 ? std::nullopt : std::optional(count); });
  options.to_end_of_data = true;
}

}  // namespace

void add_job_rows(OptionTable& table, Settings& settings) {
  add_dataset_rows(table, settings.loader.data);
  add_sample_rows(table, settings);
  add_step_rows(table, settings);
  add_evaluation_rows(table, settings.loader);
  add_batch_rows(table, settings);
  add_reading_rows(table, settings.loader);
}

LoaderOptions resolve_job(const Settings& settings, const std::optional<Grid>& grid) {
  LoaderOptions options = settings.loader;
  DataOptions& data = options.data;
  std::optional<TorchtitanConfig> file;
  if (!settings.grid.train_config.empty()) file = read_torchtitan_config(settings.grid.train_config);
  options.grid = grid ? *grid : resolve_grid(settings, file);
  check_world_size(settings, options.grid);
  if (file) {
    if (data.seq_length == 0) data.seq_length = file->seq_len;
    if (!data.train_iters && !data.train_samples && !data.epochs) data.train_iters = file->steps;
    options.sequence_parallel = true;  // torchtitan's tensor parallelism always splits the sequence too.
  }
  if (settings.job.max_seq_length_per_sample.value_or(data.seq_length) != data.seq_length) {
    throw UsageError(
        "--max-seq-length-per-sample differs from --seq-length, and dcp has one length for both. Give the "
        "samples' length as --seq-length");
  }
  resolve_packing(settings, options);
  // The pipeline stage that predicts further tokens also reads the input tokens.
  options.all_fields |= settings.job.mtp_num_layers > 0;
  resolve_batch_sizes(settings, file, grid.has_value(), options);
  for (const std::string& range : settings.job.skip_steps)
    options.skip_steps.push_back(StepRange::parse(range));
  resolve_sample_counts(settings.job.sample_counts, options);
  data.tokenizer = resolve_job_tokenizer(settings);
  return options;
}

}  // namespace dcp::config
