// Clearing away the folders in which jobs keep their work. The caller holds the leases of the outputs.
// What cannot be removed is harmless, so these do not fail for it.
#pragma once

#include "pipeline/job.h"
#include "pipeline/plan.h"

namespace dcp {

// Removes the work of jobs with other inputs or settings, unless one of their tasks is alive. The current run
// may be a mistake, so their checkpoints stay until it has published. The work of a distributed job is
// removed only with --overwrite. Returns notes for the user.
std::vector<std::string> remove_other_jobs(const Job& job, bool has_published);
// Whether this job's folder is there, or one whose removal was cut short. It needs no lease.
bool has_leftovers(const Job& job);
void remove_work(const Job& job);
void remove_work_unless_resumable(const Job& job, const Plan& plan);

}  // namespace dcp
