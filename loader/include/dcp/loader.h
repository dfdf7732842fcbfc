// Yields one rank's micro-batches in order, while its own threads read ahead (see docs/loader.md). The
// batches are the same for any number of threads.
//
// Thread safety: one thread at a time may use a Loader. It does not survive a fork.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "dcp/batch_reader.h"

namespace dcp {

struct LoaderOptions : BatchOptions {
  int num_workers = 2;       // With 0, the calling thread does all the reading.
  int prefetch_batches = 0;  // Default: a step's, and at least four for each thread, within 256 MB.
};

class Loader {
 public:
  // Builds the index cache if it is missing or stale.
  explicit Loader(const LoaderOptions& options);
  Loader(Loader&&) noexcept;
  Loader& operator=(Loader&&) noexcept;
  ~Loader();

  // Nothing at the end. An error in reading a batch is thrown when that batch's turn comes, and the next call
  // tries the same batch again, so no sample is ever skipped.
  std::optional<Batch> next_batch();
  // The remaining micro-batches of the current step; none at the end. After an error, the next call returns
  // the whole of that same step.
  std::vector<Batch> next_step();

  // What to pass as `consumed_samples` to go on after the last whole step that was returned, on any grid.
  std::int64_t consumed_samples() const;
  const BatchReader& reader() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace dcp
