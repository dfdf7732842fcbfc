#pragma once

#include <cstdint>

#include "reader/opened_set.h"

namespace dcp::batch {

// Rows of consecutive GPT samples. Those past the set's end are padding.
CompactBatch read_gpt_rows(const OpenedSet& set, const RankView& view, std::int64_t first_sample,
                           std::int64_t rows);

}  // namespace dcp::batch
