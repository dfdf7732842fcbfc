// Megatron's blending order, exactly: sample i comes from the first dataset with the greatest error,
// weight * max(i, 1) - taken, in double precision.
//
// Megatron evaluates that for every dataset at every step. Errors only grow between a dataset's draws, so one
// that is below some floor at the end of a window of steps cannot win in it while the winners stay above that
// floor. Nested windows narrow the candidates in this way until they fit in vector registers. The floors are
// guesses that each step verifies: a bad one costs time, and never changes the order.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "order/blend_kernel.h"

namespace dcp::index {

class Blender {
 public:
  // `weights` add up to 1. With `limits`, equal for equal weights, a dataset leaves once it has given that
  // many.
  explicit Blender(std::span<const double> weights, std::span<const std::int64_t> limits = {});

  // The next samples: their datasets, and their numbers within those. The spans have one size.
  void draw(std::span<std::int16_t> datasets, std::span<std::int64_t> samples);
  // How many samples each dataset has given.
  std::vector<std::int64_t> counts() const;

 private:
  // The candidates of one depth of windows, and what it has learnt about their floor.
  struct Level {
    Candidates candidates;
    std::vector<std::uint32_t> origins;  // Places among the candidates one level up.
    double margin = 0;
  };

  void run(std::size_t depth, std::int64_t end, double floor);

  BlendState state_;
  std::deque<Level> levels_;
  double recent_lead_ = 0;  // The least winning lead of the last window.
};

}  // namespace dcp::index
