// Quantities as people read them.
#pragma once

#include <cstdint>
#include <string>

namespace dcp::tools {

std::string format_count(std::uint64_t count);  // 1,234,567
std::string format_bytes(double bytes);         // 1.2 MB
std::string format_duration(double seconds);    // 0.25 s, 3 min 20 s, 2 h 05 min

}  // namespace dcp::tools
