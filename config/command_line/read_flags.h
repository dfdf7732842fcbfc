// Splits a command line into flags and their values.
#pragma once

#include <functional>
#include <vector>

#include "dcp/config/option.h"

namespace dcp::config {

// Calls `give` for each use of one of `options`, and returns the words that belong to none of them. Throws
// UsageError if a flag lacks its value.
Words read_flags(const std::vector<const Option*>& options, Words arguments,
                 const std::function<void(const Option&, const Words&)>& give);

}  // namespace dcp::config
