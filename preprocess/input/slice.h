// A slice is a part of one input file. These functions open a slice as a source of chunks.
#pragma once

#include <cstdint>
#include <memory>

#include "input/chunk.h"
#include "input/files/input_files.h"
#include "input/text_stream.h"

namespace dcp {

// The lines, or Parquet row groups, that start in a range of bytes. Adjacent slices share no record and miss
// none.
struct InputSlice {
  std::size_t input = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  bool operator==(const InputSlice&) const = default;
};

// `position` is 0, or the next_position of a chunk of this slice. The source may borrow `stream`.
std::unique_ptr<ChunkSource> open_slice(const InputFile& input, const InputSlice& slice,
                                        std::uint64_t position, const ReadSettings& settings,
                                        TextStream& stream);

// Opens the next slice ahead of its turn, if it is of a kind that reads ahead. Otherwise returns null. It
// also returns null after a failure, which open_slice() reports when the slice's turn comes.
std::unique_ptr<ChunkSource> open_slice_early(const InputFile& input, const InputSlice& slice,
                                              const ReadSettings& settings);

// The lines or rows of the file that come before the slice. This reads them, so it is for error messages.
std::uint64_t count_lines_before(const InputFile& input, const InputSlice& slice);

}  // namespace dcp
