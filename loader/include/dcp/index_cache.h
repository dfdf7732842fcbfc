// prepare_cache() builds or checks the index cache, which fixes the order of a job's samples. It writes the
// same files as Megatron, under the same names (see docs/guides/index-cache.md).
//
// Thread safety: any number of threads, processes and hosts may prepare the same cache at once.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dcp/data_options.h"

namespace dcp {

enum class CacheAction {
  kBuild,   // Build what is missing or stale.
  kCheck,   // Write nothing, and list what kBuild would have to do.
  kDryRun,  // Only compute the sizes, without looking at the cache.
};

// Counts what variable-length samples leave out of one split of a dataset.
struct DocumentCounts {
  std::int64_t overflowing = 0;     // Documents that were truncated, dropped or split.
  std::int64_t tokens_cut = 0;      // Tokens that were lost by truncating or dropping.
  std::int64_t without_labels = 0;  // Documents, or parts of them, that had no supervised token.

  // Returns a sentence for the user, or an empty string if all the counts are 0.
  std::string describe(Overflow overflow) const;
  bool operator==(const DocumentCounts&) const = default;
};

struct SourceReport {
  std::string prefix;
  std::string corpus;
  std::int64_t tokens_available = 0;  // The dataset's tokens in this split.
  std::int64_t tokens_drawn = 0;      // Estimated from the weights, so it can be off by a few samples.
  double share = 0;
  DocumentCounts documents;

  double epochs() const { return static_cast<double>(tokens_drawn) / static_cast<double>(tokens_available); }
};

// Describes one stream of samples: a split, one phase of training, or one of several validation sets.
struct SampleSetReport {
  std::string name;
  std::optional<std::int64_t> samples_requested;
  std::int64_t samples = 0;
  std::vector<SourceReport> sources;
};

struct CacheReport {
  std::vector<SampleSetReport> sets;
  std::optional<RunProgress>
      progress;  // With `continue_from`: where each source stands, unless it is a kCheck.
  std::uint64_t cache_bytes = 0;
  // These members count entries. An entry is the set of files for one split of a dataset, or for one blend.
  std::int64_t built = 0;
  std::int64_t reused = 0;
  std::int64_t adopted = 0;  // Entries that had no record, and equalled a fresh build.
  std::int64_t linked = 0;   // Reused or adopted entries that got the file names of another Megatron release.
  std::vector<std::string> problems;  // Filled only by kCheck. The cache is ready if there are none.
  std::vector<std::string> warnings;
};

// If `phase` is given, only that phase of `phase_transition_iterations` is prepared. Phases count from 0.
CacheReport prepare_cache(const DataOptions& options, CacheAction action = CacheAction::kBuild,
                          std::optional<int> phase = std::nullopt);

}  // namespace dcp
