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
  std::int32_t length = 0;  // Inputs.
  std::int32_t supervised = 0;
  batch::Encoding encoding = batch::Encoding::kUInt16;
  std::int32_t padded_length = 0;
};

// From one slot's compact token to the next.
std::size_t slot_bytes(batch::Encoding encoding);
// What a run of slots takes. It is a multiple of four, so that runs of any encoding can follow each other.
std::size_t run_bytes(batch::Encoding encoding, std::int32_t slots);

// Appends run_bytes() to `out`. Throws Error for a sample that is malformed.
SampleHeader encode(const Sample& sample, std::vector<std::byte>& out);

}  // namespace dcp::parallel
