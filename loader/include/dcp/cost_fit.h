// Fits the planner's cost model to measured times of micro-batches (see docs/guides/packing.md).
//
// Thread safety: the functions are pure, and may run concurrently.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "dcp/cost_model.h"

namespace dcp {

// The measured time of one pack's forward and backward pass, on the `cp_size` ranks that shared it.
struct TimedPack {
  std::vector<std::int32_t> lengths;
  int cp_size = 1;
  double seconds = 0;
};

// Errors of predicted times, as fractions of the measured times.
struct PredictionError {
  double mean = 0;
  double max = 0;
};

struct CostFit {
  CostModel cost;
  double seconds_per_token = 0;  // The cost model's unit of time.
  std::size_t held_out_packs = 0;
  PredictionError error;  // The fitted model's error on the held-out packs.
  // The initial model's error on those packs, with only its unit of time fitted.
  PredictionError initial_error;
};

inline constexpr std::size_t kMinTimedPacks = 20;

// Holds out every fourth pack, and fits the others. A coefficient that the times say little about, such as
// a ring cost when all packs ran on one rank, stays at or near its value in `initial`. Throws UsageError
// for fewer than kMinTimedPacks packs, or for a length, size or time that is not positive.
CostFit fit_cost_model(std::span<const TimedPack> packs, const CostModel& initial = {});

}  // namespace dcp
