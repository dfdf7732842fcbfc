// What dcp-plan --fit does once its flags are read.
#pragma once

#include <string>

#include "dcp/cost_model.h"

namespace dcp::tools {

struct FitRequest {
  std::string times_path;
  CostModel initial;
  bool json = false;
};

void run_fit(const FitRequest& request);

}  // namespace dcp::tools
