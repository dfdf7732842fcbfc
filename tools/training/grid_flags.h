// The flags that lay out a job's ranks.
#pragma once

#include <optional>
#include <string>

#include "common/command.h"
#include "dcp/grid.h"
#include "dcp/torchtitan.h"

namespace dcp::tools {

class GridFlags {
 public:
  // This object must outlive the parsing.
  void declare(CLI::App& app);

  // All after parsing. Flags win over the file.
  std::optional<TorchtitanConfig> train_config() const;
  Grid grid(std::optional<TorchtitanConfig> file, std::optional<MegatronVersion> version) const;
  bool fixes_data_parallel_size() const;
  void check_world_size(const Grid& grid) const;

 private:
  std::optional<int> world_size() const;

  const CLI::App* app_ = nullptr;
  MegatronSizes sizes_;
  std::string train_config_;
  std::optional<int> world_size_;
  bool restarts_in_process_ = false;
  std::optional<int> active_world_size_;
};

}  // namespace dcp::tools
