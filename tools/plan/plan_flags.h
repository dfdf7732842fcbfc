// The flags of dcp-plan.
#pragma once

#include "tools/plan/plan_command.h"
#include "tools/training/job_flags.h"

namespace dcp::tools {

class PlanFlags {
 public:
  // This object must outlive the parsing.
  explicit PlanFlags(Command& command);

  // After parsing.
  PlanRequest request() const;

 private:
  bool given(const char* flag) const;

  CLI::App& app_;
  JobFlags job_;
  PlanRequest request_;
};

}  // namespace dcp::tools
