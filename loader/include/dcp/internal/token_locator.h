// Finds the steps and the ranks whose batches hold given tokens of a job's datasets. It follows the index
// cache backwards and reads no tokens. Each call reads the indices of the datasets in question once, so give
// it many runs at a time.
//
// Thread safety: the methods may run concurrently.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dcp/loader.h"

namespace dcp {

// Returns the datasets of all splits, each once. It looks only at the options that name datasets.
std::vector<std::string> datasets_of(const DataOptions& options);

// The tokens from `first` up to `end` in a dataset's .bin file.
struct TokenRun {
  std::size_t dataset = 0;  // An index into datasets_of().
  std::int64_t first = 0;
  std::int64_t end = 0;
};

struct StepAndRank {
  std::int64_t step = 0;
  int rank = 0;

  auto operator<=>(const StepAndRank&) const = default;
};

class TokenLocator {
 public:
  // Covers all phases of `options.split` from `options.consumed_samples` on, except for the skipped steps. A
  // run that has been changed is covered from its last change. Builds the index cache if it is missing.
  explicit TokenLocator(const LoaderOptions& options);
  ~TokenLocator();

  const std::vector<std::string>& datasets() const;
  Split split() const;
  std::int64_t first_step() const;
  // Returns the split that a sequence belongs to, if any. The chosen split comes first if there are several.
  std::optional<Split> split_of(std::size_t dataset, std::int64_t sequence, std::int64_t sequences) const;
  // Estimates the most entries that locate() returns for a short run, so that a caller can bound its memory.
  std::int64_t entries_per_run() const;

  // For each run, returns the batches that have one of its tokens as an input or as a label, in order. The
  // runs must be sorted by dataset, and then by their first token.
  std::vector<std::vector<StepAndRank>> locate(std::span<const TokenRun> runs) const;

 private:
  class Impl;
  std::unique_ptr<const Impl> impl_;
};

}  // namespace dcp
