// The dynamic planner for a pipeline. It tries lower and lower limits on a micro-batch's time, orders each
// plan, and keeps the plan whose simulated step is shortest.
#pragma once

#include <span>

#include "dcp/packing.h"

namespace dcp::packing {

// In the simulation, the result is never slower than the plan that ignores the pipeline.
StepPlan plan_for_pipeline(std::span<const std::int32_t> lengths, const PackingOptions& options);

}  // namespace dcp::packing
