// How a job's ranks are laid out: named axes in any order, as a plain value (see docs/loader.md).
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

// What the axes of each kind amount to: sizes from Grid::sizes(), or a rank's indices from place_of().
struct GridPlace {
  int dp = 0;
  int cp = 0;  // Of either kind of slice.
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
  int ep = 1;  // Experts regroup the same ranks, so this never changes the data.
  int dp = 1;
  int pp = 1;
  bool use_tp_pp_dp_mapping = false;  // Makes dp slower than pp.

  // --tensor-parallel-num-weight-shards, a multiple of tp. Each weight is split over weight_shards / tp
  // tensor-parallel groups, which read different samples. `dp` does not count those groups.
  std::optional<int> weight_shards = std::nullopt;
  // --tensor-parallel-num-sequence-shards: some of those groups read slices of the same samples instead. It
  // counts tp too if `sequence_parallel` is set.
  std::optional<int> sequence_shards = std::nullopt;
  bool sequence_parallel = false;
  // Needed for weight shards with context parallelism, since 0.20 changed the order of those two axes.
  std::optional<MegatronVersion> version = std::nullopt;
};

struct PaddleSizes {
  int dp = 1;
  int mp = 1;
  int pp = 1;
  int sharding = 1;
  int sep = 1;
  bool hybrid_4d = false;  // The order of Hybrid4DCommGroup, in place of HybridCommunicateGroup's.
};

// Whatever is impossible, such as an unknown axis or a rank outside the grid, is a UsageError.
class Grid {
 public:
  Grid() = default;  // One rank.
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
  // The ranks, in order, that differ from `rank` only along these axes. "dp" and "cp" stand for their kinds.
  std::vector<int> peers(int rank, const std::vector<std::string>& names) const;

  bool has_contiguous_slices() const;
  // The parts that `rank` gets of a row of this length, in order.
  std::vector<Slice> slices_of(int rank, std::int64_t length) const;

  std::string to_string() const;
  bool operator==(const Grid&) const = default;

 private:
  std::vector<Axis> axes_;
};

// Megatron's head-tail split, which evens out the cost of causal attention: of 2 x cp_size equal parts, rank
// r gets part r and the r-th from the end. A single rank gets the whole.
std::vector<Slice> head_tail_slices(std::int32_t length, int cp_size, int cp_rank);

}  // namespace dcp
