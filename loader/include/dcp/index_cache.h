// Builds and checks the index cache that fixes a job's sample order, in Megatron's files and under its names
// (see docs/index-cache.md).
//
// Any number of threads, processes and hosts may call prepare_cache() on the same cache at once.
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
  kDryRun,  // Only plan: the cache is not looked at.
};

// What variable-length samples leave out of one split of a dataset.
struct DocumentCounts {
  std::int64_t overflowing = 0;     // Documents that were truncated, dropped or split.
  std::int64_t tokens_cut = 0;      // By truncating or dropping.
  std::int64_t without_labels = 0;  // Documents, or parts of them, that had no supervised token.

  // Empty if all are 0.
  std::string describe(Overflow overflow) const;
  bool operator==(const DocumentCounts&) const = default;
};

struct SourceReport {
  std::string prefix;
  std::string corpus;
  std::int64_t tokens_available = 0;  // In this split.
  std::int64_t tokens_drawn = 0;      // By the weights; the exact order may differ by a few samples.
  double share = 0;
  DocumentCounts documents;

  double epochs() const { return static_cast<double>(tokens_drawn) / static_cast<double>(tokens_available); }
};

// One stream of samples: a split, one phase of training, or one of several validation sets.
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
  // Counts of entries. An entry is the files of one dataset's split, or of one blend.
  std::int64_t built = 0;
  std::int64_t reused = 0;
  std::int64_t adopted = 0;  // Found without a record, and equal to a fresh build.
  std::int64_t linked = 0;   // Of the reused and adopted entries, those that gained another release's names.
  std::vector<std::string> problems;  // Only from kCheck. The cache is ready if there are none.
  std::vector<std::string> warnings;
};

// `phase`, counted from 0, limits training to one of the phases of `phase_transition_iterations`.
CacheReport prepare_cache(const DataOptions& options, CacheAction action = CacheAction::kBuild,
                          std::optional<int> phase = std::nullopt);

}  // namespace dcp
