// BatchReader reads any of one rank's micro-batches, or any single sample (see docs/reference/loader.md). A
// batch depends only on the options and on its number.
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

// A DataPin identifies the data that a reader started on. It holds the working directory and each file's
// size, modification time and hash. It takes under 1 KB for each dataset, and may be sent to another process.
struct DataPin {
  std::string bytes;
};

// A member that is named after one of Megatron's flags has that flag's meaning and default.
struct BatchOptions {
  DataOptions data;
  Split split = Split::kTrain;
  int validation_set = 0;  // Chooses a set if `data.multiple_validation_sets` is on.

  Grid grid;
  int rank = 0;
  std::int64_t micro_batch_size = 1;
  std::optional<std::int64_t> eval_micro_batch_size;
  // Where to start: the samples that all ranks together have read. With `data.continue_from`, 0 stands for
  // that state's position.
  std::int64_t consumed_samples = 0;
  // Continues past the samples that the job asks for, as Megatron's sampler does.
  bool to_end_of_data = false;
  // Skips slicing, for a framework that slices rows for context parallelism itself.
  bool whole_rows = false;
  bool all_fields = false;  // Gives every field to every pipeline stage, as multi-token prediction needs.

  // These options apply to GPT samples.
  bool reset_position_ids = false;
  bool eod_mask_loss = false;
  bool dataloader_inter_document_masking = false;
  bool allow_ambiguous_pad_tokens = false;

  // For variable-length samples, which are padded rows unless a scheduler packs them.
  // With `pad_to_multiple_of`, rows are as wide as the longest sample of their micro-batch, rounded up to
  // that multiple, in place of `data.seq_length`.
  std::optional<std::int64_t> pad_to_multiple_of;
  std::optional<Scheduler> sequence_packing_scheduler;
  // The default is the smallest value that fits `data.seq_length`.
  std::optional<std::int64_t> max_seqlen_per_dp_cp_rank;
  int min_dynamic_context_parallel_size = 1;
  // A step's number of micro-batches is a multiple of this, as virtual pipeline stages require.
  int microbatch_multiple = 1;
  // The dynamic planner plans for this many pipeline stages. The default is the grid's number.
  std::optional<int> planned_pipeline_stages;
  int virtual_pipeline_stages = 1;  // The chunks of the model that each pipeline stage holds.
  bool sequence_parallel = false;
  CostModel cost;
  // Gives every batch that has offsets the same shape, for CUDA graphs. The value is the most samples in a
  // batch.
  std::optional<std::int64_t> fixed_shape_sequences;
  PackPadding pack_padding;
  std::vector<int> dynamic_group_sizes;    // If empty, the planner may use every size that it knows.
  CpLayout cp_layout = CpLayout::kZigzag;  // Applies to both packs and rows.

  // These documents keep their places in the training data, but none of their tokens counts in the loss.
  std::vector<DocumentId> mask_documents;

  bool mmap_bin_files = true;
  bool dataloader_fast_cache_load = false;  // Fails at once instead of building the cache.
  // A pin from another reader with the same data options. This reader then reads the same data, or throws an
  // Error that names the changed file.
  std::optional<DataPin> pin;

  // Returns these options in the form that the planner takes, without checking them.
  PackingOptions packing_for(Scheduler scheduler) const;
  // Returns nothing if there is no scheduler. Throws UsageError for options that cannot be planned.
  std::optional<PackingOptions> packing() const;
  // Returns `data` with the packing settings filled in. Pass the result to prepare_cache().
  DataOptions cache_options() const;
  // Returns the value of `consumed_samples` at which this step of `split` starts.
  std::int64_t samples_before(std::int64_t step) const;
};

// The part of a sample that comes from one document.
struct SamplePiece {
  std::string dataset;
  std::int64_t document = 0;
  std::int64_t first_token = 0;  // Counts from the start of the document.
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

  // The reader covers the steps from `consumed_samples` until the run, the current phase or the data ends.
  std::int64_t first_step() const;
  std::int64_t steps() const;
  // `step` counts from the start of the run.
  std::vector<Batch> read_step(std::int64_t step) const;
  // Returns the lengths of all ranks' variable-length samples, in the order in which the planner gets them.
  std::vector<std::int32_t> lengths_of_step(std::int64_t step) const;

  // Returns the number of samples in this split or phase, which may be more than the run uses.
  std::int64_t sample_count() const;
  // Returns one whole row with every field, regardless of the grid. With best_fit, a sample is a whole pack.
  Batch read_sample(std::int64_t number) const;
  // Returns the sample's input tokens and its last label as they are stored, with the documents they come
  // from.
  std::vector<SamplePiece> pieces_of(std::int64_t number) const;
  // Returns the datasets. SampleId::source is an index into this list.
  const std::vector<std::string>& sources() const;
  DataPin pin() const;
  // The state that a Loader has at this position. A framework that counts the steps itself gives `step`.
  LoaderState state_at(std::int64_t consumed_samples, std::optional<std::int64_t> step = std::nullopt) const;
  // Returns warnings about settings that are allowed but usually a mistake, such as a blend that ends before
  // the run does. A Loader logs these warnings.
  std::vector<std::string> warnings() const;

 private:
  std::shared_ptr<const batch::Reader> reader_;
};

}  // namespace dcp
