// Chooses each micro-batch's budget of time, as a shortest path from the full pool to the empty one.
#pragma once

#include <span>

#include "dcp/packing.h"

namespace dcp::packing {

// Plans `samples`, which are positions in `lengths` in the order of falling length. It leaves the multiple of
// micro-batches to its caller. `effort` is roughly how many trial placements it may make.
StepPlan search_budgets(std::span<const std::int32_t> lengths, std::span<const std::int32_t> samples,
                        const PackingOptions& options, std::int64_t effort);

}  // namespace dcp::packing
