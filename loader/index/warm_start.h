// How a loader comes by the record of its sample set: from the cache if a quick check passes, else by
// building.
#pragma once

#include "loader/index/job.h"
#include "loader/index/record.h"

namespace dcp::index {

struct StartPolicy {
  bool check_everything = true;  // Otherwise the caller checks each dataset when it opens it.
  bool may_build = true;
};

Record obtain_record(const Job& job, const SetRequest& set, StartPolicy policy);

// For a caller that found one of the datasets stale. Another process may have mended the cache since.
Record renew_record(const Job& job, const SetRequest& set, std::size_t dataset, StartPolicy policy);

}  // namespace dcp::index
