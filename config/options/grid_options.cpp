// The options that lay out a job's ranks.
#include <algorithm>
#include <format>

#include "options/rows.h"

namespace dcp::config {
namespace {

// The ranks that Megatron keeps in reserve for an in-process restart read no data.
std::optional<int> active_world_size(const GridSettings& grid) {
  return grid.inprocess_restart && grid.inprocess_active_world_size ? grid.inprocess_active_world_size
                                                                    : grid.world_size;
}

}  // namespace

void add_grid_rows(OptionTable& table, Settings& settings) {
  GridSettings& grid = settings.grid;
  MegatronSizes& sizes = grid.sizes;
  table.group("Parallelism", kJobs);
  table
      .add("--data-parallel-size", sizes.dp,
           "The number of data-parallel replicas, which read different samples.")
      .only(kJobs | kPythonPlan);
  table
      .add("--context-parallel-size", sizes.cp,
           "The number of ranks that each read a slice of the same samples.")
      .only(kPackers);
  table
      .add("--tensor-model-parallel-size", sizes.tp,
           "The number of tensor-parallel ranks, which all read the same batches.")
      .only(kPackers);
  table.add("--pipeline-model-parallel-size", sizes.pp, "The number of pipeline stages.").only(kPackers);
  table.add("--expert-model-parallel-size", sizes.ep,
            "The number of expert-parallel ranks. It never changes the data.");
  table
      .add("--tensor-parallel-num-weight-shards", sizes.weight_shards,
           "The number of shards of each weight. With 8 shards and a tensor-parallel size of 2, four "
           "tensor-parallel groups share the weights and read different samples.")
      .default_is("--tensor-model-parallel-size");
  table.add("--tensor-parallel-num-sequence-shards", sizes.sequence_shards,
            "Makes some of the groups that share weights read slices of the same samples. With "
            "--sequence-parallel, the number also counts the tensor-parallel ranks.");
  table.add(
      "--use-tp-pp-dp-mapping", sizes.use_tp_pp_dp_mapping,
      "Numbers the ranks in the order tp, cp, pp, dp, with tp changing fastest. The default order is tp, cp, "
      "dp, pp.");
  table.add("--train-config FILE", grid.train_config,
            "A torchtitan job's TOML file. It supplies the parallel sizes, the sequence length, the batch "
            "sizes and "
            "the number of steps, unless you give them as options.");
  table
      .add("--world-size", grid.world_size,
           "The total number of ranks. dcp divides it by the other parallel sizes to get "
           "--data-parallel-size.")
      .alias("--prepare-cache-world-size");
  table
      .add("--inprocess-restart", grid.inprocess_restart,
           "Says that the job uses Megatron's in-process restart.")
      .hidden();
  table
      .add("--inprocess-active-world-size", grid.inprocess_active_world_size,
           "The number of ranks that are not spares. With --inprocess-restart it replaces --world-size.")
      .hidden();
}

bool is_data_parallel_size_known(const Settings& settings) {
  return active_world_size(settings.grid) || settings.given("--data-parallel-size");
}

Grid resolve_grid(const Settings& settings, std::optional<TorchtitanConfig> file) {
  const GivenOptions& given = settings.given;
  const std::optional<int> world_size = active_world_size(settings.grid);
  MegatronSizes sizes = settings.grid.sizes;
  sizes.version = settings.loader.data.megatron_version;
  // These commands treat all ranks alike. They need the grid's sizes, but not the release's order of the
  // axes.
  if (!sizes.version && (settings.entry_point & (kPrepareCacheCommand | kPlanCommand)) != 0)
    sizes.version = MegatronVersion::kMain;
  sizes.sequence_parallel = settings.loader.sequence_parallel;
  if (world_size && !given("--data-parallel-size")) {
    // check_world_size() refuses sizes that leave a remainder, and Grid refuses sizes below 1.
    sizes.dp = *world_size;
    for (const int other : {sizes.weight_shards.value_or(sizes.tp), sizes.cp, sizes.pp})
      sizes.dp = std::max(1, sizes.dp / std::max(1, other));
  }
  // The expert-parallel size can only be checked against a known data-parallel size.
  if (!is_data_parallel_size_known(settings)) sizes.ep = 1;
  if (!file) return Grid::megatron(sizes);

  if (sizes.weight_shards || sizes.sequence_shards)
    throw UsageError("--train-config gives torchtitan's grid, which has no weight shards or sequence shards");
  if (given("--context-parallel-size")) file->cp = sizes.cp;
  if (given("--tensor-model-parallel-size")) file->tp = sizes.tp;
  if (given("--pipeline-model-parallel-size")) file->pp = sizes.pp;
  if (given("--data-parallel-size")) {
    file->dp_replicate = 1;
    file->dp_shard = sizes.dp;
  }
  return Grid::torchtitan(*file, world_size);
}

void check_world_size(const Settings& settings, const Grid& grid) {
  const int ranks = active_world_size(settings.grid).value_or(grid.world_size());
  if (ranks == grid.world_size()) return;
  const GridPlace sizes = grid.sizes();
  throw UsageError(std::format("dp {} x cp {} x tp {} x pp {} cannot make --world-size {}", sizes.dp,
                               sizes.cp, sizes.tp, sizes.pp, ranks));
}

}  // namespace dcp::config
