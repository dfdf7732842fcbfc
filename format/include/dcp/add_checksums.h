// add_checksums() adds block checksums to datasets from other tools or from older releases of dcp. It only
// reads the .bin and .idx files, so jobs can keep training on them.
//
// Thread safety: calls may run concurrently; a dataset that another writer holds is refused.
#pragma once

#include <string>
#include <vector>

namespace dcp {

struct ChecksumOutcome {
  enum class Status {
    kAdded,
    kUpToDate,  // The dataset already had checksums, and its files match them.
    kFailed,
  };

  std::string prefix;
  Status status = Status::kFailed;
  std::string error;  // Set if the status is kFailed.
};

// Processes each dataset and its loss mask once, on all cores, and continues after a failure. A dataset fails
// if its index is inconsistent, or if it does not match the checksums that its manifest or an earlier call
// recorded.
std::vector<ChecksumOutcome> add_checksums(const std::vector<std::string>& prefixes);

}  // namespace dcp
