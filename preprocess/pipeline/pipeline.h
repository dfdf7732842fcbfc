// The ordered, bounded pipeline from input to drafts:
//
//   issue (in order) -> read, parse, encode -> reserve (in order) -> write -> commit (in order)
//
// For a plain file, the ordered stages only do arithmetic.
#pragma once

#include <vector>

#include "pipeline/meter.h"
#include "pipeline/output/part_writer.h"
#include "pipeline/workers.h"

namespace dcp {

// Takes a part from its writer's state to the end of its slices, as one of `lanes` that share the workers.
// Call it inside Workers::run().
void run_pipeline(const Job& job, const std::vector<InputSlice>& slices, PartWriter& writer, Workers& workers,
                  Meter& meter, int lanes);

}  // namespace dcp
