#pragma once

#include "pipeline/job.h"
#include "pipeline/meter.h"
#include "pipeline/plan.h"

namespace dcp {

// Makes the finished parts of a job ready to publish: gathers their rejects and origins and, unless they are
// to stay shards, appends them to the drafts of part 0 and seals those. Each part is deleted once it is
// copied, so the disk holds little more than the dataset, and an interrupted call goes on from there. Each
// part's checksums are compared as it is copied. Part 0 stays in place, and is read for that unless it
// `is_fresh`: written by this very run.
void join_parts(const Job& job, const Plan& plan, const Meter& meter, bool is_fresh);

}  // namespace dcp
