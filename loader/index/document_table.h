// The samples of --sft and --use-varlen-dataset: each is a document, or part of one that is too long.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "dcp/index_cache.h"
#include "loader/index/source.h"

namespace dcp::index {

// A row of the stored table. The sample's inputs are `length` tokens, and its labels those one further on.
struct DocumentSample {
  std::int64_t first_token = 0;  // In the .bin file.
  std::int64_t length = 0;
  std::int64_t supervised = 0;  // Stored, so that no rank reads another's loss mask for a step's total.
};

// What is shuffled and blended is an item: one sample, or one pack of best_fit.
struct DocumentTable {
  std::vector<DocumentSample> samples;
  std::vector<std::uint32_t> pack_bounds;  // Pack p is samples[bounds[p]] up to samples[bounds[p + 1]].
  DocumentCounts counts;
  std::int64_t tokens = 0;

  std::int64_t items() const {
    return pack_bounds.empty() ? std::ssize(samples) : std::ssize(pack_bounds) - 1;
  }
};

// Reads all the lengths of the source's part of a split, and for --sft its loss mask. A document belongs to
// the split that has its first sequence.
DocumentTable tabulate_documents(const DataOptions& options, const Source& source, Split split);

}  // namespace dcp::index
