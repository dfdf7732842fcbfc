// Random access to one rank's micro-batches and to single samples (see docs/loader.md). A batch depends only
// on the options and on its number.
//
// Thread safety: a BatchReader has no threads, and its methods may run concurrently. Copies share open files.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dcp/batch.h"
#include "dcp/data_options.h"
#include "dcp/grid.h"
#include "dcp/packing.h"

namespace dcp {

// The identity of the data that a reader started on: its working directory, and the size, time and hash of
// each file. It takes under 1 KB for each dataset, and may be sent to another process.
struct DataPin {
  std::string bytes;
};

// Members that are Megatron's flags have its meaning and default.
struct BatchOptions {
  DataOptions data;
  Split split = Split::kTrain;
  int validation_set = 0;  // With `data.multiple_validation_sets`.

  Grid grid;
  int rank = 0;
  std::int64_t micro_batch_size = 1;
  std::optional<std::int64_t> eval_micro_batch_size;
  // Where to start: the samples that all ranks together have read. With `data.continue_from`, 0 stands for
  // that state's position.
  std::int64_t consumed_samples = 0;
  bool to_end_of_data = false;  // Go on past the samples that the job asks for, as Megatron's sampler would.
  bool whole_rows = false;      // For a framework that slices for context parallelism itself.
  bool all_fields = false;      // On every pipeline stage, as multi-token prediction needs.

  // For GPT samples.
  bool reset_position_ids = false;
  bool eod_mask_loss = false;
  bool dataloader_inter_document_masking = false;
  bool allow_ambiguous_pad_tokens = false;

  // For variable-length samples, which are padded rows unless a scheduler packs them.
  // With `pad_to_multiple_of`, rows are as wide as the longest sample of their micro-batch, rounded up to
  // that multiple, in place of `data.seq_length`.
  std::optional<std::int64_t> pad_to_multiple_of;
  std::optional<Scheduler> sequence_packing_scheduler;
  std::optional<std::int64_t> max_seqlen_per_dp_cp_rank;  // Default: the least that fits `data.seq_length`.
  int min_dynamic_context_parallel_size = 1;
  int microbatch_multiple = 1;  // With virtual pipeline stages, the micro-batch group size of a stage.
  bool sequence_parallel = false;
  CostModel cost;
  // For CUDA graphs: gives every batch with offsets the same shapes, with room for so many samples.
  std::optional<std::int64_t> fixed_shape_sequences;
  PackPadding pack_padding;
  std::vector<int> dynamic_group_sizes;    // Default: all that the planner knows.
  CpLayout cp_layout = CpLayout::kZigzag;  // Of packs and of rows.

  // These documents keep their places in the training data, but none of their tokens counts in the loss.
  std::vector<DocumentId> mask_documents;

  bool mmap_bin_files = true;
  bool dataloader_fast_cache_load = false;  // Fail at once in place of building the cache.
  // From a reader with the same data options. This one then gets that reader's data, or an Error that names
  // the file which has changed.
  std::optional<DataPin> pin;

  // These options as a planner takes them, unchecked.
  PackingOptions packing_for(Scheduler scheduler) const;
  // Nothing without a scheduler. Throws UsageError for options that cannot be planned.
  std::optional<PackingOptions> packing() const;
  // `data`, completed by what these options add to it. This is what prepare_cache() should be given.
  DataOptions cache_options() const;
  // The `consumed_samples` at which a step of `split` starts.
  std::int64_t samples_before(std::int64_t step) const;
};

// A run of a sample's tokens that comes from one document.
struct SamplePiece {
  std::string dataset;
  std::int64_t document = 0;
  std::int64_t first_token = 0;  // Within the document.
  std::vector<std::int64_t> ids;
};

namespace batch {
class Reader;
}

class BatchReader {
 public:
  // Builds the index cache if it is missing or stale.
  explicit BatchReader(const BatchOptions& options);
  explicit BatchReader(std::shared_ptr<const batch::Reader> reader) : reader_(std::move(reader)) {}

  // The steps from `consumed_samples` to the end of the run, its current phase or the data.
  std::int64_t first_step() const;
  std::int64_t steps() const;
  // `step` counts from the start of the run.
  std::vector<Batch> read_step(std::int64_t step) const;
  // Of all ranks' variable-length samples, in the order in which the planner gets them.
  std::vector<std::int32_t> lengths_of_step(std::int64_t step) const;

  // All the samples of this split or phase, which may be more than the run takes.
  std::int64_t sample_count() const;
  // One whole row with every field, whatever the grid. A best_fit sample is a whole pack.
  Batch read_sample(std::int64_t number) const;
  // The sample's inputs and its last label, as they are stored.
  std::vector<SamplePiece> pieces_of(std::int64_t number) const;
  // The datasets that SampleId::source counts.
  const std::vector<std::string>& sources() const;
  DataPin pin() const;
  // The state that a Loader has at this position. A framework that counts the steps itself gives `step`.
  LoaderState state_at(std::int64_t consumed_samples, std::optional<std::int64_t> step = std::nullopt) const;
  // What is allowed but seldom meant, such as a blend that ends before the run does. A Loader logs these.
  std::vector<std::string> warnings() const;

 private:
  std::shared_ptr<const batch::Reader> reader_;
};

}  // namespace dcp
