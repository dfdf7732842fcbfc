// Decides how a job goes on from a state: in the same order if nothing has changed, and otherwise in a new
// phase in which each source goes on from where it stopped.
#pragma once

#include <cstdint>
#include <memory>

#include "dcp/continuation.h"
#include "files/pin.h"
#include "job/job.h"

namespace dcp::index {

// Applies the job's `continue_from`, if it has one. `pin` is null, or was taken with the same options.
//
// A state that does not say what was read changes nothing here, so the caller must also call
// check_plain_continuation() once the cache is ready.
void apply_continue_from(Job& job, const Pin* pin);

// The job under which a plain resume from `state` goes on. It is `job` itself, unless the state carries a
// history that the job lacks.
std::shared_ptr<const Job> job_for_resume(const std::shared_ptr<const Job>& job, const LoaderState& state);

// The sizes of the training steps, counted from the latest known point at or before `step`.
StepSizes step_sizes_up_to(const DataOptions& options, std::int64_t step);

}  // namespace dcp::index
