// The flags for packing and for its cost model.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/command.h"
#include "dcp/batch_reader.h"

namespace dcp::tools {

class PackingFlags {
 public:
  // This object must outlive the parsing.
  void declare(CLI::App& app);

  // After parsing. `options` has its grid.
  void apply(BatchOptions& options) const;
  CostModel cost_model(int tensor_parallel_size) const;

 private:
  void declare_padding(CLI::App& app);
  void declare_cost(CLI::App& app);
  bool given(const char* flag) const;
  // Whether the flags are a Megatron job's own list, which leaves out what Megatron does by default.
  bool is_megatron_job() const;
  void choose_scheduler(BatchOptions& options) const;
  int microbatch_multiple(const BatchOptions& options) const;

  const CLI::App* app_ = nullptr;
  std::string scheduler_;
  bool dynamic_ = false;
  std::optional<std::int64_t> rank_tokens_;
  std::optional<std::int64_t> fixed_sequences_;
  int least_group_ = 1;
  int microbatch_multiple_ = 1;
  int layers_per_virtual_stage_ = 0;
  int virtual_stages_ = 1;
  std::string layer_pattern_;
  bool sequence_parallel_ = false;
  std::vector<int> group_sizes_;
  bool keeps_rows_ = false;
  PackPadding padding_;
  std::string fp8_recipe_;
  std::string layout_;
  std::string model_path_;
  ModelShape shape_;
  int gpus_per_node_ = 8;
  CostModel coefficients_;
};

}  // namespace dcp::tools
