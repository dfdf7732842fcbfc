#include "tools/training/grid_flags.h"

#include "tools/training/flag_group.h"

namespace dcp::tools {

void GridFlags::declare(CLI::App& app) {
  app_ = &app;
  const FlagGroup group{app, "Ranks"};
  group.integer("--data-parallel-size", sizes_.dp, "Default: 1");
  group.integer("--context-parallel-size", sizes_.cp, "Default: 1");
  group.integer("--tensor-model-parallel-size", sizes_.tp, "Default: 1");
  group.integer("--pipeline-model-parallel-size", sizes_.pp, "Default: 1");
  group.integer("--expert-model-parallel-size", sizes_.ep, "Default: 1");
  group.toggle("--use-tp-pp-dp-mapping", sizes_.use_tp_pp_dp_mapping, "Order the ranks tp, cp, pp, dp");
  group.text("--train-config", train_config_,
             "A torchtitan job's TOML file, for its grid, length and batch sizes");
  group.integer("--world-size", world_size_, "All ranks, for a shard degree of -1 in that file");
  app.get_option("--world-size")->needs("--train-config");
}

std::optional<TorchtitanConfig> GridFlags::train_config() const {
  return train_config_.empty() ? std::nullopt : std::optional(read_torchtitan_config(train_config_));
}

Grid GridFlags::grid(std::optional<TorchtitanConfig> file) const {
  const auto given = [&](const char* flag) { return app_->count(flag) > 0; };
  MegatronSizes sizes = sizes_;
  // Megatron's own arguments leave the data-parallel size to the launcher, and without it this cannot be
  // checked.
  if (!given("--data-parallel-size")) sizes.ep = 1;
  if (!file) return Grid::megatron(sizes);
  if (given("--context-parallel-size")) file->cp = sizes_.cp;
  if (given("--tensor-model-parallel-size")) file->tp = sizes_.tp;
  if (given("--pipeline-model-parallel-size")) file->pp = sizes_.pp;
  if (given("--data-parallel-size")) {
    file->dp_replicate = 1;
    file->dp_shard = sizes_.dp;
  }
  return Grid::torchtitan(*file, given("--world-size") ? std::optional(world_size_) : std::nullopt);
}

}  // namespace dcp::tools
