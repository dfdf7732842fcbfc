// Chunks from a Parquet file. Arrow is loaded when the first such file is opened.
#pragma once

#include "input/slice.h"

namespace dcp {

// Gives the slice's rows from row `position` of the slice on.
std::unique_ptr<ChunkSource> open_parquet(const InputFile& input, const InputSlice& slice,
                                          std::uint64_t position, const ReadSettings& settings);
std::uint64_t count_rows_before(const InputFile& input, const InputSlice& slice);

}  // namespace dcp
