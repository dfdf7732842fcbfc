// Chooses each micro-batch's budget of time, as a shortest path from the full pool to the empty one.
#pragma once

#include <span>

#include "dcp/packing.h"

namespace dcp::packing {

inline constexpr double kUnlimitedTime = 1e100;

// Limits on a micro-batch's time, which keep a pipeline's bubbles small. A micro-batch may take `taper` times
// the work that is still unplaced, but always `floor` and never more than `peak`. A long sample overrides the
// taper if more ranks would waste much time on it, and overrides the peak if no group is fast enough.
struct TimeLimits {
  double peak = kUnlimitedTime;
  double floor = kUnlimitedTime;
  double taper = 0;
};

// Plans `samples`, which are positions in `lengths` in the order of falling length. It leaves the multiple of
// micro-batches to its caller. `effort` is roughly how many trial placements it may make.
StepPlan search_budgets(std::span<const std::int32_t> lengths, std::span<const std::int32_t> samples,
                        const PackingOptions& options, const TimeLimits& limits, std::int64_t effort);

}  // namespace dcp::packing
