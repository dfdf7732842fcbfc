// The sizes of the three arrays that the cache stores for one split of one dataset, and how to write them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "dcp/index_cache.h"
#include "dcp/npy.h"
#include "job/sources/source.h"

namespace dcp::index {

class ContinuedOrder;
class OutputFile;

// The size of a table of variable-length samples. The member names are keys of the stored record.
struct TableSize {
  std::int64_t rows = 0;
  std::int64_t pack_bounds = 0;
  std::int64_t tokens = 0;

  // What is shuffled and blended is an item: one sample, or one pack of best_fit.
  std::int64_t items() const { return pack_bounds == 0 ? rows : pack_bounds - 1; }
  bool operator==(const TableSize&) const = default;
};

struct TableSummary {
  TableSize size;
  DocumentCounts counts;

  bool operator==(const TableSummary&) const = default;
};

// The arrays have Megatron's names. Entry i of the shuffle index says which of the dataset's samples comes
// i-th. What the other two arrays hold is up to the kind of sample.
struct DatasetPlan {
  using Write = std::function<void(const DatasetPlan& plan, OutputFile& document_index,
                                   OutputFile& sample_index, OutputFile& shuffle_index)>;

  // plan_set() fills in these.
  const Source* source = nullptr;
  std::uint32_t seed = 0;
  std::int64_t planned_draws = 0;
  std::optional<std::int64_t> samples_requested;  // Nothing means one epoch.
  // Set if the dataset goes on from a history. It then writes the arrays, and the shapes below are only
  // estimates.
  std::shared_ptr<const ContinuedOrder> continued;

  // The kind of sample fills in the rest.
  SplitPart part;
  std::int64_t epochs = 1;
  std::int64_t samples = 0;  // In all epochs.
  std::int64_t tokens_per_epoch = 0;
  double tokens_per_sample = 0;
  TableSummary table;  // It stays empty for a kind that has no table.

  NpyShape document_index;
  NpyShape sample_index;
  NpyShape shuffle_index;
  std::uint64_t memory_bytes = 0;  // The most that `write_arrays` holds at once.
  Write write_arrays;              // It appends the arrays' values, after their headers.
};

void write_dataset_indices(const DatasetPlan& plan, OutputFile& document_index, OutputFile& sample_index,
                           OutputFile& shuffle_index);

}  // namespace dcp::index
