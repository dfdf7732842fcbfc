// Adds block checksums to datasets that have none: those of other tools and of older releases. The .bin and
// .idx files are only read, so jobs may go on training on them.
//
// Thread safety: calls may run concurrently; a dataset that another writer holds is refused.
#pragma once

#include <string>
#include <vector>

namespace dcp {

struct ChecksumOutcome {
  enum class Status {
    kAdded,
    kUpToDate,  // It had them, and its files match them.
    kFailed,
  };

  std::string prefix;
  Status status = Status::kFailed;
  std::string error;  // Only for kFailed.
};

// Does each dataset and its loss mask once, on all cores, and goes on past those that fail. A dataset fails
// if its index is inconsistent, or if it differs from the checksums that its manifest or an earlier call
// recorded.
std::vector<ChecksumOutcome> add_checksums(const std::vector<std::string>& prefixes);

}  // namespace dcp
