// Draws plans as timelines: ranks or pipeline stages down the side, estimated time along the bottom.
#pragma once

#include <span>
#include <string>

#include "dcp/packing.h"

namespace dcp::tools {

struct Timeline {
  PackingOptions options;
  StepPlan plan;
};

// One panel for each plan of the same lengths, on one scale of time.
std::string draw_timelines(std::span<const Timeline> timelines, std::span<const std::int32_t> lengths);

}  // namespace dcp::tools
