// What dcp-batches prints.
#pragma once

#include <cstdint>

#include "dcp/loader.h"

namespace dcp::tools {

// Prints the micro-batches of `steps` steps from `first_step` on, as a table or as lines of JSON.
void print_batches(LoaderOptions options, std::int64_t first_step, std::int64_t steps, bool json);

}  // namespace dcp::tools
