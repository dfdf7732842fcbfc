// The flags of dcp-plan.
#pragma once

#include <optional>

#include "plan/fit_command.h"
#include "plan/plan_command.h"
#include "training/job_flags.h"

namespace dcp::tools {

class PlanFlags {
 public:
  // This object must outlive the parsing.
  explicit PlanFlags(Command& command);

  // Both are for after parsing. The plan is wanted if there is no request for a fit.
  std::optional<FitRequest> fit_request() const;
  PlanRequest request() const;

 private:
  bool given(const char* flag) const;

  CLI::App& app_;
  JobFlags job_;
  PlanRequest request_;
  std::string times_path_;
};

}  // namespace dcp::tools
