// Turns a user's sample into the narrowest compact tokens that give back every bit of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "dcp/internal/segments.h"
#include "dcp/rerouter.h"

namespace dcp::parallel {

// All that the other ranks need to know of a sample.
struct SampleHeader {
  std::int32_t length = 0;  // The number of input tokens.
  std::int32_t supervised = 0;
  batch::Encoding encoding = batch::Encoding::kUInt16;
  std::int32_t padded_length = 0;
};

// Returns the distance in bytes between the compact tokens of neighbouring slots.
std::size_t slot_bytes(batch::Encoding encoding);
// Returns the size of a run of slots. It is a multiple of four, so that runs with different encodings can
// follow each other.
std::size_t run_bytes(batch::Encoding encoding, std::int32_t slots);

// Appends run_bytes() to `out`. Throws Error for a sample that is malformed.
SampleHeader encode(const Sample& sample, std::vector<std::byte>& out);

}  // namespace dcp::parallel
