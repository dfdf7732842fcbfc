#include "training/grid_flags.h"

#include <algorithm>
#include <format>

#include "common/flag_group.h"
#include "dcp/error.h"

namespace dcp::tools {

void GridFlags::declare(CLI::App& app) {
  app_ = &app;
  const FlagGroup group{app, "Ranks"};
  group.value("--data-parallel-size", sizes_.dp, "Default: 1");
  group.value("--context-parallel-size", sizes_.cp, "Default: 1");
  group.value("--tensor-model-parallel-size", sizes_.tp, "Default: 1");
  group.value("--pipeline-model-parallel-size", sizes_.pp, "Default: 1");
  group.value("--expert-model-parallel-size", sizes_.ep, "Default: 1");
  group.value("--tensor-parallel-num-weight-shards", sizes_.weight_shards,
              "Default: the tensor-parallel size");
  group.value("--tensor-parallel-num-sequence-shards", sizes_.sequence_shards,
              "Default: only those of --sequence-parallel");
  group.toggle("--use-tp-pp-dp-mapping", sizes_.use_tp_pp_dp_mapping, "Order the ranks tp, cp, pp, dp");
  group.value("--train-config", train_config_,
              "A torchtitan job's TOML file, for its grid, length and batch sizes");
  group.value("--world-size,--prepare-cache-world-size", world_size_,
              "All ranks; those that the other sizes leave are data-parallel");
  const FlagGroup hidden{app, ""};
  hidden.toggle("--inprocess-restart", restarts_in_process_);
  hidden.value("--inprocess-active-world-size", active_world_size_);
}

// Ranks that Megatron keeps in reserve for a restart read no data.
std::optional<int> GridFlags::world_size() const {
  return restarts_in_process_ && active_world_size_ ? active_world_size_ : world_size_;
}

std::optional<TorchtitanConfig> GridFlags::train_config() const {
  return train_config_.empty() ? std::nullopt : std::optional(read_torchtitan_config(train_config_));
}

Grid GridFlags::grid(std::optional<TorchtitanConfig> file, std::optional<MegatronVersion> version) const {
  const auto given = [&](const char* flag) { return app_->count(flag) > 0; };
  MegatronSizes sizes = sizes_;
  sizes.version = version;
  sizes.sequence_parallel = given("--sequence-parallel");
  if (world_size() && !given("--data-parallel-size")) {
    // Sizes that do not divide it are left to check_world_size(), and those below 1 to Grid.
    sizes.dp = *world_size();
    for (const int other : {sizes.weight_shards.value_or(sizes.tp), sizes.cp, sizes.pp})
      sizes.dp = std::max(1, sizes.dp / std::max(1, other));
  }
  // Megatron's own arguments leave the data-parallel size to the launcher, and without it this cannot be
  // checked.
  if (!fixes_data_parallel_size()) sizes.ep = 1;
  if (!file) return Grid::megatron(sizes);
  if (sizes.weight_shards || sizes.sequence_shards)
    throw UsageError("--train-config gives torchtitan's grid, which has no weight shards or sequence shards");
  if (given("--context-parallel-size")) file->cp = sizes_.cp;
  if (given("--tensor-model-parallel-size")) file->tp = sizes_.tp;
  if (given("--pipeline-model-parallel-size")) file->pp = sizes_.pp;
  if (given("--data-parallel-size")) {
    file->dp_replicate = 1;
    file->dp_shard = sizes_.dp;
  }
  return Grid::torchtitan(*file, world_size());
}

bool GridFlags::fixes_data_parallel_size() const {
  return world_size() || app_->count("--data-parallel-size") > 0;
}

void GridFlags::check_world_size(const Grid& grid) const {
  const int ranks = world_size().value_or(grid.world_size());
  if (ranks == grid.world_size()) return;
  const GridPlace sizes = grid.sizes();
  throw UsageError(std::format("dp {} x cp {} x tp {} x pp {} cannot make --world-size {}", sizes.dp,
                               sizes.cp, sizes.tp, sizes.pp, ranks));
}

}  // namespace dcp::tools
