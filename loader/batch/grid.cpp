#include "dcp/grid.h"

#include <algorithm>
#include <format>
#include <map>
#include <set>

#include "dcp/error.h"
#include "dcp/internal/joined.h"

namespace dcp {
namespace {

constexpr std::int64_t kMaxGridRanks = 1 << 24;

using Kind = int GridPlace::*;

Kind kind_of(const std::string& name) {
  // It is never destroyed, since other threads may be reading while the process exits.
  static const auto& kKinds = *new std::map<std::string_view, Kind>{
      {"dp", &GridPlace::dp},        {"dp_replicate", &GridPlace::dp}, {"dp_shard", &GridPlace::dp},
      {"replicate", &GridPlace::dp}, {"shard", &GridPlace::dp},        {"sharding", &GridPlace::dp},
      {"fsdp", &GridPlace::dp},      {"cp", &GridPlace::cp},           {"sp", &GridPlace::cp},
      {"sep", &GridPlace::cp},       {"tp", &GridPlace::tp},           {"mp", &GridPlace::tp},
      {"pp", &GridPlace::pp},        {"gtp", &GridPlace::dp},          {"gtp_cp", &GridPlace::cp}};
  if (const auto found = kKinds.find(name); found != kKinds.end()) return found->second;
  std::string known;
  for (const auto& [other, kind] : kKinds) known += std::format(" {}", other);
  throw UsageError(
      std::format("what the axis \"{}\" means for the data is not known. Name it one of:{}", name, known));
}

bool is_contiguous(const Axis& axis) { return axis.name == "sp" || axis.name == "sep"; }

// How many tensor-parallel groups share each weight.
int weight_groups(const MegatronSizes& sizes) {
  if (!sizes.weight_shards || sizes.tp < 1) return 1;
  if (*sizes.weight_shards < sizes.tp || *sizes.weight_shards % sizes.tp != 0) {
    throw UsageError(
        std::format("--tensor-parallel-num-weight-shards {} must be a positive multiple of "
                    "--tensor-model-parallel-size {}",
                    *sizes.weight_shards, sizes.tp));
  }
  return *sizes.weight_shards / sizes.tp;
}

// How many of those groups share each sample.
int sequence_groups(const MegatronSizes& sizes) {
  if (!sizes.sequence_shards || sizes.tp < 1) return 1;
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds)
      throw UsageError(
          std::format("--tensor-parallel-num-sequence-shards {} {}", *sizes.sequence_shards, rule));
  };
  require(sizes.version != MegatronVersion::k0_19, "needs Megatron 0.20 or later");
  const int within_group = sizes.sequence_parallel ? sizes.tp : 1;
  require(*sizes.sequence_shards >= within_group && *sizes.sequence_shards % within_group == 0,
          std::format("must be a positive multiple of {}, the sequence-parallel size", within_group));
  const int groups = *sizes.sequence_shards / within_group;
  if (groups == 1) return 1;
  require(within_group == sizes.tp, "needs --sequence-parallel");
  require(weight_groups(sizes) % groups == 0, "must divide --tensor-parallel-num-weight-shards");
  require(!sizes.use_tp_pp_dp_mapping, "cannot be used with --use-tp-pp-dp-mapping");
  return groups;
}

// The axes that vary faster than dp and pp. Those of weight shards appear only where they are used.
std::vector<Axis> inner_axes(const MegatronSizes& sizes) {
  const Axis gtp_cp{"gtp_cp", sequence_groups(sizes)};
  const Axis gtp{"gtp", weight_groups(sizes) / gtp_cp.size};
  const Axis cp{"cp", sizes.cp};
  const Axis tp{"tp", sizes.tp};
  if (gtp_cp.size > 1) return {cp, gtp, gtp_cp, tp};
  if (gtp.size == 1) return {cp, tp};
  if (cp.size > 1 && !sizes.version) {
    throw UsageError(
        "with --tensor-parallel-num-weight-shards and --context-parallel-size, Megatron 0.19 and later "
        "releases "
        "order the ranks differently. Give --megatron-version");
  }
  if (sizes.version == MegatronVersion::k0_19) return {cp, gtp, tp};
  return {gtp, cp, tp};
}

// Calls `visit(axis, stride)` from the slowest axis to the fastest.
template <typename Visit>
void for_each_axis(const Grid& grid, Visit visit) {
  int stride = grid.world_size();
  for (const Axis& axis : grid.axes()) visit(axis, stride /= axis.size);
}

void check_rank(const Grid& grid, int rank) {
  if (rank < 0 || rank >= grid.world_size()) {
    throw UsageError(
        std::format("--rank {} is outside the grid of {}; ranks count from 0", rank, grid.to_string()));
  }
}

}  // namespace

Grid::Grid(std::vector<Axis> axes) : axes_(std::move(axes)) {
  std::set<std::string> names;
  std::int64_t ranks = 1;
  int slicing_axes = 0;
  for (const Axis& axis : axes_) {
    if (axis.size < 1) throw UsageError("each parallel size must be at least 1, not " + to_string());
    ranks *= axis.size;
    if (ranks > kMaxGridRanks)
      throw UsageError(std::format("{} is past the limit of {} ranks", to_string(), kMaxGridRanks));
    if (!names.insert(axis.name).second)
      throw UsageError(std::format("the axis {} is given twice", axis.name));
    if (kind_of(axis.name) == &GridPlace::cp && axis.size > 1) ++slicing_axes;
  }
  // Head-tail axes combine into one.
  if (slicing_axes > 1 && has_contiguous_slices())
    throw UsageError(to_string() + " slices samples along two axes, which is not supported");
}

Grid Grid::megatron(const MegatronSizes& sizes) {
  const Axis dp{"dp", sizes.dp};
  const Axis pp{"pp", sizes.pp};
  std::vector<Axis> axes = sizes.use_tp_pp_dp_mapping ? std::vector{dp, pp} : std::vector{pp, dp};
  axes.append_range(inner_axes(sizes));
  Grid grid(std::move(axes));
  if (const int stage_ranks = grid.world_size() / sizes.pp; sizes.ep < 1 || stage_ranks % sizes.ep != 0) {
    throw UsageError(std::format("the expert-parallel size {} does not divide the {} ranks of a stage of {}",
                                 sizes.ep, stage_ranks, grid.to_string()));
  }
  return grid;
}

Grid Grid::torchtitan(const TorchtitanConfig& config, std::optional<int> world_size) {
  const int shard = config.data_parallel_size(world_size) / config.dp_replicate;
  return Grid({{"pp", config.pp},
               {"dp_replicate", config.dp_replicate},
               {"dp_shard", shard},
               {"cp", config.cp},
               {"tp", config.tp}});
}

Grid Grid::paddle(const PaddleSizes& sizes) {
  const Axis dp{"dp", sizes.dp};
  const Axis mp{"mp", sizes.mp};
  const Axis pp{"pp", sizes.pp};
  const Axis sharding{"sharding", sizes.sharding};
  if (!sizes.hybrid_4d) return Grid({dp, pp, sharding, {"sep", sizes.sep}, mp});
  if (sizes.sep != 1) throw UsageError("Hybrid4DCommGroup has no sep axis");
  return Grid({dp, mp, pp, sharding});
}

int Grid::world_size() const {
  int ranks = 1;
  for (const Axis& axis : axes_) ranks *= axis.size;
  return ranks;
}

GridPlace Grid::sizes() const {
  GridPlace sizes{1, 1, 1, 1};
  for (const Axis& axis : axes_) sizes.*kind_of(axis.name) *= axis.size;
  return sizes;
}

GridPlace Grid::place_of(int rank) const {
  check_rank(*this, rank);
  GridPlace place;
  for_each_axis(*this, [&](const Axis& axis, int stride) {
    int& index = place.*kind_of(axis.name);
    index = index * axis.size + rank / stride % axis.size;
  });
  return place;
}

std::vector<int> Grid::peers(int rank, const std::vector<std::string>& names) const {
  check_rank(*this, rank);
  std::ranges::for_each(names, kind_of);
  std::vector<int> ranks = {0};
  for_each_axis(*this, [&](const Axis& axis, int stride) {
    const bool varies = std::ranges::any_of(names, [&](const std::string& name) {
      return name == axis.name || ((name == "dp" || name == "cp") && kind_of(name) == kind_of(axis.name));
    });
    std::vector<int> longer;
    for (const int start : ranks) {
      for (int index = 0; index < axis.size; ++index) {
        if (varies || index == rank / stride % axis.size) longer.push_back(start + index * stride);
      }
    }
    ranks = std::move(longer);
  });
  return ranks;
}

bool Grid::has_contiguous_slices() const {
  return std::ranges::any_of(axes_, [](const Axis& axis) { return axis.size > 1 && is_contiguous(axis); });
}

std::vector<Slice> Grid::slices_of(int rank, std::int64_t length) const {
  const int size = sizes().cp;
  const int index = place_of(rank).cp;
  const bool contiguous = has_contiguous_slices();
  if (length < 1 || length > INT32_MAX) throw UsageError("--seq-length must be from 1 to 2147483647");
  if (size > 1 && length % (contiguous ? size : 2 * size) != 0) {
    throw UsageError(std::format("--seq-length {} is not a multiple of {} {}", length,
                                 contiguous ? "the sequence-parallel size" : "2 x --context-parallel-size",
                                 size));
  }
  const auto part = static_cast<std::int32_t>(length / size);
  return contiguous ? std::vector{Slice{index * part, part}}
                    : head_tail_slices(static_cast<std::int32_t>(length), size, index);
}

std::string Grid::to_string() const {
  std::vector<std::string> words;
  for (const Axis& axis : axes_) {
    if (axis.size != 1) words.push_back(std::format("{} {}", axis.name, axis.size));
  }
  return words.empty() ? "one rank" : joined(words, " x ");
}

std::vector<Slice> head_tail_slices(std::int32_t length, int cp_size, int cp_rank) {
  if (cp_size == 1) return {{0, length}};
  const std::int32_t part = length / (2 * cp_size);
  return {{cp_rank * part, part}, {(2 * cp_size - 1 - cp_rank) * part, part}};
}

}  // namespace dcp
