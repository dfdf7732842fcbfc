// Applies the expansion rule on the processor, in vector code chosen at run time.
#pragma once

#include <cstddef>

#include "batch/batch_pool.h"
#include "dcp/internal/compact_batch.h"

namespace dcp::batch {

// The segments' offsets refer to `tokens` if it is given, and otherwise to the compact batch's own tokens.
Batch expand(CompactBatch compact, const BatchPool& pool, const std::byte* tokens = nullptr);
std::vector<Batch> expand(std::vector<CompactBatch> step, const BatchPool& pool,
                          const std::byte* tokens = nullptr);

}  // namespace dcp::batch
