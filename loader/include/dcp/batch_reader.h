// Random access to one rank's micro-batches: Megatron's GPT samples, in Megatron's order (see
// docs/loader.md). A batch depends only on the options and on its number.
//
// Thread safety: a BatchReader has no threads, and its methods may run concurrently. Copies share open files.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "dcp/batch.h"
#include "dcp/data_options.h"
#include "dcp/grid.h"

namespace dcp {

// Members that are Megatron's flags have its meaning and default.
struct BatchOptions {
  DataOptions data;
  Split split = Split::kTrain;
  int validation_set = 0;  // With `data.multiple_validation_sets`.

  Grid grid;
  int rank = 0;  // Rank 0 checks the whole cache at the start, and the others check what they open.
  std::int64_t micro_batch_size = 1;
  std::optional<std::int64_t> eval_micro_batch_size;
  std::int64_t consumed_samples = 0;  // Where to start: the samples that all ranks together have read.

  bool reset_position_ids = false;
  bool eod_mask_loss = false;
  bool allow_ambiguous_pad_tokens = false;

  bool mmap_bin_files = true;
  bool dataloader_fast_cache_load = false;  // Fail at once in place of building the cache.
};

// The samples that all ranks together read in one step of `options.split`.
std::int64_t samples_per_step(const BatchOptions& options);

class BatchReader {
 public:
  // Builds the index cache if it is missing or stale.
  explicit BatchReader(const BatchOptions& options);

  std::int64_t microbatches_per_step() const;
  // This rank's micro-batches from `consumed_samples` to the end of the run, its current phase or the data.
  std::int64_t size() const;
  std::uint64_t batch_bytes() const;
  // Batch 0 is the first after `consumed_samples`.
  Batch read(std::int64_t number) const;

 private:
  class Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace dcp
