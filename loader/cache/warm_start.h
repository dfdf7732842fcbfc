// How a loader pins its sample set at the start: from the cache's record if a quick check passes, else by
// building. Nothing repairs a cache after the start.
#pragma once

#include "files/pin.h"
#include "job/job.h"

namespace dcp::index {

struct StartPolicy {
  // The first rank checks every file. The other ranks do so only for a small blend.
  bool is_first_rank = true;
  bool has_other_ranks = false;
  bool may_build = true;
};

Pin pin_set(const Job& job, const SetRequest& set, StartPolicy policy);

// For a later open within a job: `earlier` is the pin of this set, or of another phase of training.
Pin pin_set(const Job& job, const SetRequest& set, StartPolicy policy, const Pin& earlier);

// For a set of the same datasets as the one that `earlier` pinned.
Pin pin_later_phase(const Job& job, const SetRequest& set, StartPolicy policy, const Pin& earlier);

}  // namespace dcp::index
