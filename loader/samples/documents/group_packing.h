// Lets the packing planners place groups of samples that must stay together, and steps that have too few
// samples to give every rank a pack.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dcp/packing.h"

namespace dcp::index {

// The slots that each group of `group_size` consecutive samples needs, however many ranks share its pack.
std::vector<std::int32_t> group_lengths(std::vector<std::int32_t> lengths, int group_size,
                                        const PackingOptions& options);

// As plan_step(), but the samples of a group are neighbours in one pack, and a pack may have no sample.
StepPlan plan_groups(std::span<const std::int32_t> lengths, int group_size, const PackingOptions& options);

}  // namespace dcp::index
