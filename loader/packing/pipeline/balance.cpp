#include "packing/pipeline/balance.h"

#include <algorithm>
#include <optional>

#include "packing/pipeline/microbatch_order.h"
#include "packing/schedulers.h"

namespace dcp::packing {
namespace {

constexpr std::int64_t kOrderEffort = 400'000;
// A trial of one peak gets this part of the usual effort.
constexpr int kTrialDivisor = 16;
constexpr int kMaxTrials = 12;
constexpr int kMaxTrialsWithoutGain = 2;
constexpr double kPeakRatio = 0.8;
constexpr double kFloorRatio = 0.125;
constexpr double kNegligibleBubble = 0.005;
// The cost model says little about tiny micro-batches. So a limit is never below this many times the fixed
// overhead, or the tokens that may pad a pack.
constexpr double kMinTimeInOverheads = 16;

struct SimulatedPlan {
  StepPlan plan;
  double time = kUnlimitedTime;
};

// The time is unlimited if there is no plan.
SimulatedPlan plan_and_order(std::span<const std::int32_t> lengths, const PackingOptions& options,
                             const TimeLimits& limits, int effort_divisor) {
  std::optional<StepPlan> plan = plan_dynamic_within(lengths, options, limits, effort_divisor);
  if (!plan) return {};
  const double time = order_microbatches(*plan, options, kOrderEffort / effort_divisor);
  return {*std::move(plan), time};
}

// Lowers the peak from `peak` for as long as that helps, and then spends the usual effort on the best one.
SimulatedPlan search_peaks(std::span<const std::int32_t> lengths, const PackingOptions& options,
                           double peak) {
  const double min_time = kMinTimeInOverheads * std::max(options.cost.microbatch_overhead,
                                                         static_cast<double>(options.pack_alignment()));
  // A deeper pipeline needs more micro-batches of about the same size around each long one.
  const double taper = 1.0 / (options.pipeline.stages - 1) / options.pipeline.virtual_stages;
  SimulatedPlan best;
  std::optional<TimeLimits> best_limits;
  int without_gain = 0;
  for (int trial = 0; trial < kMaxTrials && without_gain < kMaxTrialsWithoutGain && peak >= min_time;
       ++trial) {
    const TimeLimits limits = {.peak = peak, .floor = std::max(min_time, kFloorRatio * peak), .taper = taper};
    SimulatedPlan result = plan_and_order(lengths, options, limits, kTrialDivisor);
    ++without_gain;
    if (result.time < best.time) {
      best = std::move(result);
      best_limits = limits;
      without_gain = 0;
    }
    peak *= kPeakRatio;
  }
  if (!best_limits) return best;
  SimulatedPlan thorough = plan_and_order(lengths, options, *best_limits, 1);
  return std::move(thorough.time < best.time ? thorough : best);
}

}  // namespace

StepPlan plan_for_pipeline(std::span<const std::int32_t> lengths, const PackingOptions& options) {
  StepPlan plan = plan_dynamic(lengths, options);
  const double time = order_microbatches(plan, options, kOrderEffort);
  if (options.pipeline.has_fixed_shapes || options.padding.to_max) return plan;
  const std::vector<double> times = microbatch_times(plan, options.cost);
  if (time - std::ranges::fold_left(times, 0.0, std::plus()) < kNegligibleBubble * time) return plan;
  SimulatedPlan limited = search_peaks(lengths, options, std::ranges::max(times));
  return std::move(limited.time < time ? limited.plan : plan);
}

}  // namespace dcp::packing
