// Which samples, and which slices of them, a rank reads in each of its micro-batches. Pure arithmetic.
#pragma once

#include <cstdint>
#include <vector>

#include "dcp/batch_reader.h"
#include "loader/index/job.h"

namespace dcp::batch {

// Positions [first, first + length) of a sample.
struct Slice {
  std::int32_t first = 0;
  std::int32_t length = 0;
};

struct Schedule {
  // Throws UsageError for sizes that do not divide.
  Schedule(const BatchOptions& options, const index::Job& job);

  // Of a set with this many samples.
  std::int64_t batch_count(std::int64_t set_samples) const;
  // The first of a batch's `rows` consecutive samples, counted within the set.
  std::int64_t first_sample(std::int64_t batch) const { return start + (batch * dp_size + place.dp) * rows; }

  const index::SetRequest* set = nullptr;
  GridPlace place;
  std::int64_t dp_size = 1;
  std::int64_t rows = 0;
  std::int64_t step_samples = 0;
  std::int64_t microbatches_per_step = 0;
  std::int64_t first_step = 0;
  std::int64_t start = 0;  // The samples of the set that were consumed before.
  std::vector<Slice> slices;
  std::int64_t columns = 0;
};

}  // namespace dcp::batch
