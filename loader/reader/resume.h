// A loader's state, and the check that loading one keeps the order of the samples. See docs/loader.md.
#pragma once

#include <cstdint>

#include "dcp/loader.h"
#include "reader/reader.h"

namespace dcp::batch {

LoaderState state_of(const Reader& reader, std::int64_t consumed_samples);
// Throws if this is no state, or one from a later release.
std::int64_t position_of(const LoaderState& state);
// `reader` starts at the state's position. Throws, saying what changed, if it would not go on in the same
// order.
void check_same_order(const LoaderState& state, const Reader& reader);

}  // namespace dcp::batch
