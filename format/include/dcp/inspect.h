// Statistics and checks for any dataset, whichever tool wrote it.
//
// Thread safety: these only read, and may run concurrently.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "dcp/indexed_dataset.h"
#include "dcp/manifest.h"

namespace dcp {

// Statistics of the documents' lengths, in tokens.
struct LengthStatistics {
  std::uint64_t shortest = 0;
  std::uint64_t longest = 0;
  // The total of all documents. Sequences that belong to no document are not counted.
  std::uint64_t tokens = 0;
  // Entry 0 counts the empty documents, and entry b those with 2^(b-1) to 2^b - 1 tokens.
  std::vector<std::uint64_t> histogram;
};

// Reads the whole index, and throws Error unless its sequences lie end to end and its bounds never decrease.
LengthStatistics measure_documents(const DatasetIndex& index);

struct IdRange {
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
};

// Reads both files on all cores. Throws Error if they differ from their block checksums or the manifest's
// checksums, if a sequence is in no document, or if an id is negative or not below `vocab_size`. Returns
// nothing for an empty or floating-point dataset.
std::optional<IdRange> verify_contents(const IndexedDataset& dataset, const std::optional<Manifest>& manifest,
                                       std::optional<std::int64_t> vocab_size);

}  // namespace dcp
