#include "common/units.h"

#include <format>

namespace dcp::tools {

std::string format_count(std::uint64_t count) {
  if (count < 1000) return std::to_string(count);
  return std::format("{},{:03}", format_count(count / 1000), count % 1000);
}

std::string format_bytes(double bytes) {
  if (bytes < 1000) return std::format("{:.0f} B", bytes);
  for (const char* unit : {"kB", "MB", "GB"}) {
    bytes /= 1000;
    if (bytes < 999.95) return std::format("{:.1f} {}", bytes, unit);
  }
  return std::format("{:.1f} TB", bytes / 1000);
}

std::string format_duration(double seconds) {
  if (seconds < 10) return std::format("{:.2f} s", seconds);
  const auto whole = static_cast<std::uint64_t>(seconds);
  if (whole < 60) return std::format("{} s", whole);
  if (whole < 3600) return std::format("{} min {:02} s", whole / 60, whole % 60);
  return std::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

}  // namespace dcp::tools
