// The samples of --sft and --use-varlen-dataset: each is a document, or part of one that is too long.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "dcp/index_cache.h"
#include "job/sources/source.h"

namespace dcp::index {

// A row of the stored table. The sample's inputs are `length` tokens, and its labels those one further on.
struct DocumentSample {
  std::int64_t first_token = 0;  // In the .bin file.
  std::int64_t length = 0;
  std::int64_t supervised = 0;  // Stored, so that no rank reads another's loss mask for a step's total.
};

// The member names are keys of the stored record.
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

struct DocumentTable {
  std::vector<DocumentSample> samples;
  std::vector<std::uint32_t> pack_bounds;  // Pack p is samples[bounds[p]] up to samples[bounds[p + 1]].
  DocumentCounts counts;
  std::int64_t tokens = 0;

  TableSummary summary() const { return {{std::ssize(samples), std::ssize(pack_bounds), tokens}, counts}; }
};

// Reads all the lengths of the source's part of a split, and for --sft its loss mask. A document belongs to
// the split that has its first sequence.
DocumentTable build_document_table(const DataOptions& options, const Source& source, Split split);

}  // namespace dcp::index
