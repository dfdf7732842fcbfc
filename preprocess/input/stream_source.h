// Chunks from an input that can only be read from front to back.
#pragma once

#include "input/slice.h"

namespace dcp {

// Gives the lines that start at or after byte `position` of the text of `stream`, which was just opened.
std::unique_ptr<ChunkSource> open_stream(const InputFile& input, TextStream& stream, std::uint64_t position,
                                         const ReadSettings& settings);

}  // namespace dcp
