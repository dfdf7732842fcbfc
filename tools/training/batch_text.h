// The output of dcp-batches.
#pragma once

#include <cstdint>
#include <optional>

#include "dcp/loader.h"

namespace dcp::tools {

struct BatchRequest {
  std::optional<std::int64_t> first_step;  // Default: where `consumed_samples` says.
  std::int64_t steps = 1;
  bool json = false;
  bool decode = false;
};

void print_batches(LoaderOptions options, const BatchRequest& request);

}  // namespace dcp::tools
