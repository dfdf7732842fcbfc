// The schedulers behind plan_step(), which has checked their arguments.
#pragma once

#include <span>

#include "dcp/packing.h"

namespace dcp::packing {

// Every sample is from 1 to longest_sample(options) long, or else this throws.
void check_lengths(std::span<const std::int32_t> lengths, const PackingOptions& options);

// The positions of `lengths`, longest first, and equal ones in their own order.
std::vector<std::int32_t> longest_first(std::span<const std::int32_t> lengths);

// dp_balanced and best_fit: every group is a static context-parallel group.
StepPlan plan_static(std::span<const std::int32_t> lengths, const PackingOptions& options);
StepPlan plan_dynamic(std::span<const std::int32_t> lengths, const PackingOptions& options);

}  // namespace dcp::packing
