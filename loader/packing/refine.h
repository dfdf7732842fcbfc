// Improves the opening micro-batches of a plan, where the longest samples cause nearly all of the loss.
#pragma once

#include <optional>
#include <vector>

#include "packing/filler.h"

namespace dcp::packing {

// `recipes` empty `pool`. Returns a replacement for the first few, which leaves only short samples in the
// pool, and at least one; or nothing, if it finds none that loses less time.
std::optional<std::vector<Recipe>> refine_opening(Filler& filler, const Pool& pool,
                                                  const std::vector<Recipe>& recipes,
                                                  const PackingOptions& options, std::int64_t effort);

}  // namespace dcp::packing
