#pragma once

#include <cstdint>
#include <span>

namespace dcp {

// Stores ids as 16 bits, and returns false if one does not fit.
bool narrow_ids(std::span<const std::int32_t> ids, std::uint16_t* out);

}  // namespace dcp
