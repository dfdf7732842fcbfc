// The flags of dcp-plan.
#pragma once

#include <optional>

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
  void keep_job_flags_that_apply();
  void add_packing_flags();
  void add_cost_flags();
  bool given(const char* flag) const;
  void apply_torchtitan(LoaderOptions& job) const;
  CostModel cost_model(int tensor_parallel_size) const;

  CLI::App& app_;
  JobFlags job_;
  PlanRequest request_;
  std::string scheduler_;
  bool sequence_parallel_ = false;
  std::string torchtitan_path_;
  std::optional<int> world_size_;
  std::string model_path_;
  ModelShape shape_;
  int gpus_per_node_ = 8;
};

}  // namespace dcp::tools
