// JSONL that the caller makes as the job goes, such as the rows of a Python iterable.
#pragma once

#include <memory>

#include "input/chunk.h"
#include "input/files/input_files.h"

namespace dcp {

std::unique_ptr<ChunkSource> open_lines(const InputFile& input, const ReadSettings& settings);

}  // namespace dcp
