// Applies the expansion rule on the processor, in vector code chosen at run time.
#pragma once

#include <cstdint>
#include <span>

#include "dcp/batch.h"
#include "loader/batch/segments.h"

namespace dcp::batch {

// The segments fill the batch exactly.
void expand(const std::uint16_t* compact, std::span<const Segment> segments, MaskRule rule,
            const Batch& batch);
void expand(const std::int32_t* compact, std::span<const Segment> segments, MaskRule rule,
            const Batch& batch);

}  // namespace dcp::batch
