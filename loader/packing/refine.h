// Improves the first micro-batches of a plan, where the longest samples cause nearly all of the wasted time.
#pragma once

#include <optional>
#include <vector>

#include "packing/microbatch_packer.h"

namespace dcp::packing {

// `choices` must together use up `pool`. Returns better choices for the first few micro-batches, or nothing
// if it finds none that waste less time. The new choices leave at least one sample in the pool, and only
// short ones.
std::optional<std::vector<PackingChoice>> refine_opening(MicrobatchPacker& packer, const SamplePool& pool,
                                                         const std::vector<PackingChoice>& choices,
                                                         const PackingOptions& options, std::int64_t effort);

}  // namespace dcp::packing
