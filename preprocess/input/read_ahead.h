// Reads ahead from a source that works in bursts, as Parquet does when it decompresses a page of several
// megabytes. Without reading ahead, all the other workers would wait for the whole burst.
#pragma once

#include <memory>

#include "input/chunk.h"

namespace dcp {

// Gives the same chunks, and any error at the same place. While a few megabytes of them are handed out, a
// worker of the caller's arena reads the next few. The source must not use Chunk::text.
std::unique_ptr<ChunkSource> reading_ahead(std::unique_ptr<ChunkSource> source);

}  // namespace dcp
