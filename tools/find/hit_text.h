// How dcp-find shows hits and counts to a person.
#pragma once

#include <span>
#include <string>

#include "dcp/find.h"

namespace dcp::tools {

// Returns one line, in which control characters are escaped.
std::string hit_line(const Hit& hit, const FindOptions& options);
// Returns a table with a header, and a line for each of `queries`.
std::string count_table(std::span<const std::size_t> queries, std::span<const QueryCount> counts,
                        const FindOptions& options);

}  // namespace dcp::tools
