// What dcp-plan does once its flags are read.
#pragma once

#include <string>

#include "common/command.h"
#include "dcp/packing.h"
#include "plan/length_source.h"

namespace dcp::tools {

struct PlanRequest {
  LengthOptions source;
  PackingOptions packing;
  int step = 0;
  int steps = 1;
  bool json = false;
  std::string svg_path;
};

void run_plan(const PlanRequest& request, const Command& command);

}  // namespace dcp::tools
