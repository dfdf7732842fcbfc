// Chunks from an Arrow stream that the caller supplies.
#pragma once

#include <memory>

#include "input/chunk.h"
#include "input/files/input_files.h"

namespace dcp {

std::unique_ptr<ChunkSource> open_arrow_stream(const InputFile& input, const ReadSettings& settings);

}  // namespace dcp
