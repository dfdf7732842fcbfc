// The samples of --sft and --use-varlen-dataset: each is a document, or part of one that is too long.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "dcp/dataset_index.h"
#include "samples/dataset_plan.h"

namespace dcp::index {

// A row of the stored table. The sample's inputs are `length` tokens, and its labels those one further on.
struct DocumentSample {
  std::int64_t first_token = 0;  // In the .bin file.
  std::int64_t length = 0;
  std::int64_t supervised = 0;  // Stored, so that no rank reads another's loss mask for a step's total.
};

struct DocumentTable {
  std::vector<DocumentSample> samples;
  std::vector<std::uint32_t> pack_bounds;  // Pack p is samples[bounds[p]] up to samples[bounds[p + 1]].
  DocumentCounts counts;
  std::int64_t tokens = 0;

  TableSummary summary() const { return {{std::ssize(samples), std::ssize(pack_bounds), tokens}, counts}; }
};

// The inputs of a sample that a run read before it was changed.
struct SeenRange {
  std::int64_t first_token = 0;
  std::int64_t length = 0;
  bool stands_for_document = false;  // It was read under --overflow truncate.
};

// The documents of one split of a dataset. A document belongs to the split that has its first sequence.
struct DocumentRange {
  // Checks the whole index. Both arguments must outlive this.
  DocumentRange(const Source& given_source, const DatasetIndex& given_index, Split split);

  // Where a document's tokens start in the .bin file, and how many there are.
  std::pair<std::int64_t, std::int64_t> extent_of(std::int64_t document) const;

  const Source& source;
  const DatasetIndex& index;
  std::int64_t first = 0;
  std::int64_t end = 0;
  std::span<const SeenRange> seen;  // In order. These tokens give no samples.
};

// Says how many of `size` tokens from `first_token` on count in the loss.
using CountSupervised = std::function<std::int64_t(std::int64_t first_token, std::int64_t size)>;

// Throws the error of --overflow error.
[[noreturn]] void refuse_long_document(const DataOptions& options, const Source& source,
                                       std::int64_t document, std::int64_t tokens, std::string_view remedies);

// Adds each document as one sample. One that is too long is treated as --overflow says.
void add_documents(const DataOptions& options, const DocumentRange& range, DocumentTable& table,
                   const CountSupervised& count_supervised);

// Puts the samples into best-fit packs, and sorts them by pack. Each group of consecutive samples stays
// together.
void pack_table(const PackingOptions& options, int group_size, DocumentTable& table);

}  // namespace dcp::index
