// A Grid describes the layout of a job's ranks as a list of named axes (see docs/reference/loader.md).
//
// Thread safety: a Grid is an immutable value.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/megatron_version.h"
#include "dcp/torchtitan.h"

namespace dcp {

// An axis's name says what it means for the data:
//   dp, dp_replicate, dp_shard, replicate, shard, sharding, fsdp, gtp   other samples
//   cp, gtp_cp                                                          head-tail slices of the same samples
//   sp, sep                                                             contiguous slices of the same samples
//   tp, mp                                                              the same batches
//   pp                                                                  other fields of the same batches
struct Axis {
  std::string name;
  int size = 1;

  bool operator==(const Axis&) const = default;
};

// One number for each kind of axis. Grid::sizes() gives the sizes, and Grid::place_of() gives a rank's
// indices.
struct GridPlace {
  int dp = 0;
  int cp = 0;  // Covers both zigzag and contiguous slices.
  int tp = 0;
  int pp = 0;

  bool operator==(const GridPlace&) const = default;
};

// Positions [first, first + length) of a sample.
struct Slice {
  std::int32_t first = 0;
  std::int32_t length = 0;

  bool operator==(const Slice&) const = default;
};

struct MegatronSizes {
  int tp = 1;
  int cp = 1;
  int ep = 1;  // Expert parallelism regroups the same ranks, so it never changes the data.
  int dp = 1;
  int pp = 1;
  bool use_tp_pp_dp_mapping = false;  // Makes dp the slowest-varying axis, instead of pp.

  // This is --tensor-parallel-num-weight-shards, which must be a multiple of tp. Each weight is split over
  // weight_shards / tp tensor-parallel groups, which read different samples. `dp` does not count those
  // groups.
  std::optional<int> weight_shards = std::nullopt;
  // This is --tensor-parallel-num-sequence-shards. It makes some of the weight shards' groups read slices of
  // the same samples instead. If `sequence_parallel` is set, the value includes tp.
  std::optional<int> sequence_shards = std::nullopt;
  bool sequence_parallel = false;
  // Weight shards with context parallelism need the version, because 0.20 changed the order of those two
  // axes.
  std::optional<MegatronVersion> version = std::nullopt;
};

struct PaddleSizes {
  int dp = 1;
  int mp = 1;
  int pp = 1;
  int sharding = 1;
  int sep = 1;
  bool hybrid_4d = false;  // Uses the order of Hybrid4DCommGroup instead of HybridCommunicateGroup.
};

// The methods throw UsageError for an invalid argument, such as an unknown axis or a rank outside the grid.
class Grid {
 public:
  Grid() = default;  // The default grid has one rank.
  // The last axis varies fastest, as in a torch DeviceMesh.
  explicit Grid(std::vector<Axis> axes);
  static Grid megatron(const MegatronSizes& sizes);
  // A shard degree of -1 needs `world_size`.
  static Grid torchtitan(const TorchtitanConfig& config, std::optional<int> world_size = std::nullopt);
  static Grid paddle(const PaddleSizes& sizes);

  const std::vector<Axis>& axes() const { return axes_; }
  int world_size() const;
  GridPlace sizes() const;
  GridPlace place_of(int rank) const;
  // Returns the ranks that differ from `rank` only along the named axes, in order. The names "dp" and "cp"
  // stand for all the axes of that kind.
  std::vector<int> peers(int rank, const std::vector<std::string>& names) const;

  bool has_contiguous_slices() const;
  // Returns the slices that `rank` gets of a row of this length, in order.
  std::vector<Slice> slices_of(int rank, std::int64_t length) const;

  std::string to_string() const;
  bool operator==(const Grid&) const = default;

 private:
  std::vector<Axis> axes_;
};

// Returns Megatron's zigzag slices, which balance the cost of causal attention. The row is cut into 2 x
// cp_size equal parts, and rank r gets part r from the start and part r from the end. For example, rank 0 of
// 2 gets parts 0 and 3. If `cp_size` is 1, the rank gets the whole row.
std::vector<Slice> head_tail_slices(std::int32_t length, int cp_size, int cp_rank);

}  // namespace dcp
