// Orders a step's micro-batches so that the pipeline's stages wait as little as possible.
#pragma once

#include <cstdint>

#include "dcp/packing.h"

namespace dcp::packing {

// Returns the step's simulated time, which is never more than in the original order. `effort` is roughly how
// many passes the search may simulate.
double order_microbatches(StepPlan& plan, const PackingOptions& options, std::int64_t effort);

}  // namespace dcp::packing
