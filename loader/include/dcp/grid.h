// How a job's ranks are laid out, as a plain value.
#pragma once

namespace dcp {

// A rank's place on the axes that decide what it reads.
struct GridPlace {
  int dp = 0;  // Ranks with the same `dp` read the same samples.
  int cp = 0;  // They differ in their slice of each sample.
};

// Megatron's grid: tp varies fastest, then cp, dp and pp.
struct Grid {
  int tp = 1;
  int cp = 1;
  int dp = 1;
  int pp = 1;
  bool use_tp_pp_dp_mapping = false;  // Makes dp the slowest axis.

  // Throws UsageError for a size below 1 or a rank outside the grid.
  GridPlace place_of(int rank) const;
};

}  // namespace dcp
