// Improves the opening micro-batches of a plan, where the longest samples cause nearly all of the loss.
#pragma once

#include <optional>
#include <vector>

#include "packing/microbatch_packer.h"

namespace dcp::packing {

// `choices` empty `pool`. Returns a replacement for the first few, which leaves only short samples in the
// pool, and at least one; or nothing, if it finds none that loses less time.
std::optional<std::vector<PackingChoice>> refine_opening(MicrobatchPacker& packer, const SamplePool& pool,
                                                         const std::vector<PackingChoice>& choices,
                                                         const PackingOptions& options, std::int64_t effort);

}  // namespace dcp::packing
