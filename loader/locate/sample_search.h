// Follows the shuffle and the blend backwards, from tokens of the datasets to the samples of a set.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "files/stored_tokens.h"
#include "reader/opened_set.h"

namespace dcp::batch {

// `wanted` has each source's tokens, in order and without overlaps. Returns all the samples that hold any of
// them, in order. It may return a few other samples too.
std::vector<std::int64_t> find_samples(const OpenedSet& set, std::span<const std::vector<Extent>> wanted);

}  // namespace dcp::batch
