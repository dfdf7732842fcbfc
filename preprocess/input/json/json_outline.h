// Extra checks for a line that simdjson refuses, or that is too large to pass to simdjson unchecked. The
// line's strings must already be known to be well formed.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace dcp {

inline constexpr std::size_t kMostJsonLevels = 1000;

// Throws BadRecord for the faults that brackets and commas show, such as two records or too many levels.
void check_json_outline(std::string_view line);

// Overwrites with 0 every number that Python reads, among them NaN, Infinity and those too large for
// simdjson. The text of each, and a space after it, is appended to `numbers`.
void blank_json_numbers(std::span<char> line, std::string& numbers);

}  // namespace dcp
