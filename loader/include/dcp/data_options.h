// DataOptions says what a training job reads. Each member is the flag of the same name, with Megatron's
// meaning and default (see docs/reference/options.md). An empty string or list means that the flag was not
// given.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/continuation.h"
#include "dcp/megatron_version.h"
#include "dcp/packing.h"
#include "dcp/tokenizer_info.h"

namespace dcp {

enum class Split { kTrain, kValid, kTest };
inline constexpr std::array<Split, 3> kSplits = {Split::kTrain, Split::kValid, Split::kTest};

constexpr std::string_view name_of(Split split) {
  return split == Split::kTrain ? "train" : split == Split::kValid ? "valid" : "test";
}

// What to do with a document that is too long for one variable-length sample.
enum class Overflow { kError, kTruncate, kDrop, kSplit };
inline constexpr std::array<std::string_view, 4> kOverflowNames = {"error", "truncate", "drop", "split"};

struct DataOptions {
  // Name the datasets in one of these ways. A list holds prefixes, or alternating weights and prefixes.
  std::vector<std::string> data_path;
  std::string data_args_path;
  std::vector<std::string> train_data_path;
  std::vector<std::string> valid_data_path;
  std::vector<std::string> test_data_path;
  std::string per_split_data_args_path;
  // A file of `weight prefix [corpus]` lines, as in Argonne's Megatron-DeepSpeed.
  std::string data_file_list;

  // These options decide the samples and their order.
  std::string split;  // The default is "969, 30, 1", unless each split has its own list of datasets.
  std::int64_t seq_length = 0;
  std::int64_t seed = 1234;
  double mid_level_dataset_surplus = 0.005;
  bool blend_sample_in_corpus = false;
  bool shuffle_sample_in_corpus = false;
  bool drop_last_partial_validation_sequence = true;
  // Trains on all of a dataset before any of it comes again. Megatron shuffles several epochs together.
  bool epoch_by_epoch = false;
  // Training goes on from this state. If the options or the data have changed, a new phase starts there, in
  // which each source goes on from where it stopped. The other splits ignore it.
  std::optional<LoaderState> continue_from;

  // With either flag, each document is one sample. `sft` also reads the dataset's loss mask.
  bool sft = false;
  bool use_varlen_dataset = false;
  // Each document is a preference pair, which gives two samples: the chosen answer, then the rejected one.
  bool preference = false;
  Overflow overflow = Overflow::kError;
  std::optional<PackingOptions> best_fit;  // Set by BatchOptions::cache_options().
  bool has_document_samples() const { return sft || use_varlen_dataset || preference; }

  // These options decide the number of samples.
  std::int64_t global_batch_size = 0;
  std::string step_batch_size_schedule;  // Replaces `global_batch_size` for training.
  std::optional<std::int64_t> train_iters;
  std::optional<std::int64_t> train_samples;
  // In place of `train_iters`, it makes training read each sample exactly this many times, and validation and
  // testing read each sample once. The last step may then be smaller than the others.
  std::optional<std::int64_t> epochs;
  std::vector<std::int64_t> phase_transition_iterations;
  std::int64_t eval_iters = 100;
  std::optional<std::int64_t> eval_interval;  // Without it, there is one round of validation.
  std::optional<std::int64_t> eval_global_batch_size;
  std::optional<std::int64_t> start_eval_at_iter;
  bool skip_train = false;
  bool full_validation = false;
  bool multiple_validation_sets = false;
  // The number of samples in each split, for a caller that has computed them itself. It replaces the
  // iteration counts above. A split without a count is read for one epoch.
  std::optional<std::array<std::optional<std::int64_t>, 3>> sample_counts;

  // The job's tokenizer. If it is not set, dcp uses the tokenizer in the datasets' manifests.
  std::optional<TokenizerInfo> tokenizer;

  // These options control the index cache.
  std::string data_cache_path;  // Default: PREFIX/cache/GPTDataset_indices.
  // The local folder for the .idx files of datasets in object storage, and the size of the cache of their
  // tokens there. With 0, tokens are not cached.
  std::string object_storage_cache_path;
  std::uint64_t object_storage_cache_bytes = 0;
  std::string per_dataset_sequences_path;
  std::optional<MegatronVersion> megatron_version;  // Without it, the files get every release's names.
  // `chat_template` and `use_gigatoken` affect only Megatron's cache file names.
  std::optional<std::string> chat_template;
  bool use_gigatoken = false;
  int builder_threads = 0;  // 0 uses all the cores that this process may run on.
  // Limits the indices that are built at the same time. 0 means half of the memory.
  std::uint64_t memory_budget_bytes = 0;
  std::stop_token stop;  // Once a stop is requested, a build throws Error and leaves no partial file.
};

}  // namespace dcp
