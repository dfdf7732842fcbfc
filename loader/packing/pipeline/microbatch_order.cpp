#include "packing/pipeline/microbatch_order.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <ranges>

#include "packing/pipeline/pipeline_schedule.h"
#include "packing/schedulers.h"

namespace dcp::packing {
namespace {

using MicrobatchOrder = std::vector<int>;

// Short micro-batches fill and drain a pipeline quickly, and a long one delays least among neighbours of its
// own size. So the times rise and then fall. One micro-batch in every `period` is on the rising side.
MicrobatchOrder rising_and_falling(const MicrobatchOrder& shortest_first, std::size_t period) {
  MicrobatchOrder rising, falling;
  for (std::size_t i = 0; i < shortest_first.size(); ++i)
    (i % period == 0 ? rising : falling).push_back(shortest_first[i]);
  rising.append_range(falling | std::views::reverse);
  return rising;
}

// Swaps two micro-batches, or moves one of them to the other's place.
void shift_one(MicrobatchOrder& order, std::minstd_rand& random) {
  const auto one = order.begin() + static_cast<std::ptrdiff_t>(random() % order.size());
  const auto other = order.begin() + static_cast<std::ptrdiff_t>(random() % order.size());
  if (random() % 2 == 0) {
    std::iter_swap(one, other);
  } else if (one < other) {
    std::rotate(one, one + 1, other + 1);
  } else {
    std::rotate(other, one, one + 1);
  }
}

}  // namespace

double order_microbatches(StepPlan& plan, const PackingOptions& options, std::int64_t effort) {
  const std::vector<double> times = microbatch_times(plan, options.cost);
  PipelineSchedule schedule(times.size(), options);
  MicrobatchOrder best(times.size());
  std::ranges::iota(best, 0);
  double least = schedule.step_time(times);
  std::vector<double> ordered_times(times.size());
  // An equally good order is kept too, since most single changes leave the critical path as it is.
  const auto offer = [&](const MicrobatchOrder& order) {
    std::ranges::transform(order, ordered_times.begin(), [&](int microbatch) { return times[microbatch]; });
    if (const double time = schedule.step_time(ordered_times); time <= least) {
      least = time;
      best = order;
    }
  };

  MicrobatchOrder trial = best;
  std::ranges::stable_sort(trial, {}, [&](int microbatch) { return times[microbatch]; });
  for (const std::size_t period : {2, 3, 5}) offer(rising_and_falling(trial, period));

  std::minstd_rand random;
  const std::int64_t count = std::ssize(times);
  for (std::int64_t left = std::min(effort / schedule.passes(), 8 * count * count); left > 0; --left) {
    trial = best;
    shift_one(trial, random);
    offer(trial);
  }

  StepPlan ordered;
  for (const int microbatch : best) ordered.microbatches.push_back(std::move(plan.microbatches[microbatch]));
  plan = std::move(ordered);
  return least;
}

}  // namespace dcp::packing
