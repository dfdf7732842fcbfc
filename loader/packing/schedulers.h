// The schedulers behind plan_step(), which has checked their arguments.
#pragma once

#include <optional>
#include <span>

#include "dcp/packing.h"
#include "packing/budget_search.h"

namespace dcp::packing {

// Every sample is from 1 to longest_sample(options) long, or else this throws.
void check_lengths(std::span<const std::int32_t> lengths, const PackingOptions& options);

// The positions of `lengths`, longest first, and equal ones in their own order.
std::vector<std::int32_t> longest_first(std::span<const std::int32_t> lengths);

// A micro-batch takes the time of its slowest group, plus the fixed overhead.
std::vector<double> microbatch_times(const StepPlan& plan, const CostModel& cost);

// dp_balanced and best_fit: every group is a static context-parallel group.
StepPlan plan_static(std::span<const std::int32_t> lengths, const PackingOptions& options);

// Both ignore the pipeline. The second searches `1 / effort_divisor` as long as the first, and returns
// nothing if its plan cannot reach the multiple of micro-batches.
StepPlan plan_dynamic(std::span<const std::int32_t> lengths, const PackingOptions& options);
std::optional<StepPlan> plan_dynamic_within(std::span<const std::int32_t> lengths,
                                            const PackingOptions& options, const TimeLimits& limits,
                                            int effort_divisor = 1);

}  // namespace dcp::packing
