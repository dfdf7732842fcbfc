// The flags that lay out a job's ranks.
#pragma once

#include <optional>
#include <string>

#include "dcp/grid.h"
#include "dcp/torchtitan.h"
#include "tools/common/command.h"

namespace dcp::tools {

class GridFlags {
 public:
  // This object must outlive the parsing.
  void declare(CLI::App& app);

  // Both after parsing. Flags win over the file.
  std::optional<TorchtitanConfig> train_config() const;
  Grid grid(std::optional<TorchtitanConfig> file) const;

 private:
  const CLI::App* app_ = nullptr;
  MegatronSizes sizes_;
  std::string train_config_;
  int world_size_ = 0;
};

}  // namespace dcp::tools
