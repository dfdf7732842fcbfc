#include <algorithm>
#include <format>
#include <iterator>
#include <numeric>
#include <ranges>

#include "dcp/error.h"
#include "packing/budget_search.h"
#include "packing/schedulers.h"

namespace dcp::packing {
namespace {

// The search is counted in placements, not in seconds, so that every rank stops at the same point.
constexpr std::int64_t kEffortPerRank = 3'400;
constexpr std::int64_t kMinEffort = 110'000;
constexpr std::int64_t kMaxEffort = 3'000'000;
// A longer step is planned in parts, which keeps the time linear.
constexpr std::int64_t kMicrobatchesPerPart = 64;
// With this, the search finds the fewest micro-batches that it can.
constexpr double kProhibitiveOverhead = 1e10;

// Deals the samples out in turn, so that each part has the same mix of lengths, and plans each part.
StepPlan plan_in_parts(std::span<const std::int32_t> lengths, std::span<const std::int32_t> samples,
                       const PackingOptions& options, std::size_t parts, std::int64_t effort,
                       const TimeLimits& limits = {}) {
  StepPlan plan;
  for (std::size_t part = 0; part < parts; ++part) {
    std::vector<std::int32_t> hand;
    for (std::size_t i = part; i < samples.size(); i += parts) hand.push_back(samples[i]);
    // A pipeline fills and drains only once, so only one part tapers.
    const TimeLimits own = part == 0 ? limits : TimeLimits{.peak = limits.peak};
    StepPlan planned = search_budgets(lengths, hand, options, own, effort / static_cast<std::int64_t>(parts));
    plan.microbatches.append_range(planned.microbatches | std::views::as_rvalue);
  }
  return plan;
}

std::vector<std::int32_t> samples_of(const std::vector<PlanGroup>& microbatch) {
  std::vector<std::int32_t> samples;
  for (const PlanGroup& group : microbatch) {
    samples.append_range(group.samples);
  }
  return samples;
}

// Halves the micro-batch with the most samples, whose halves are the easiest to balance, until the count is
// a multiple. Returns false if the samples run out first.
bool reach_multiple(StepPlan& plan, std::span<const std::int32_t> lengths, const PackingOptions& options) {
  const auto count_samples = [](const std::vector<PlanGroup>& microbatch) {
    std::size_t count = 0;
    for (const PlanGroup& group : microbatch) count += group.samples.size();
    return count;
  };
  while (plan.microbatches.size() % options.microbatch_multiple != 0) {
    const auto busiest = std::ranges::max_element(plan.microbatches, {}, count_samples);
    std::vector<std::int32_t> samples = samples_of(*busiest);
    if (samples.size() == 1) return false;
    std::ranges::sort(samples, {}, [&](std::int32_t sample) { return std::pair(-lengths[sample], sample); });
    PackingOptions fewest = options;
    fewest.cost.microbatch_overhead = kProhibitiveOverhead;
    StepPlan halves = plan_in_parts(lengths, samples, fewest, 2, 0);
    plan.microbatches.insert(plan.microbatches.erase(busiest),
                             std::make_move_iterator(halves.microbatches.begin()),
                             std::make_move_iterator(halves.microbatches.end()));
  }
  return true;
}

StepPlan search_step(std::span<const std::int32_t> lengths, const PackingOptions& options,
                     const TimeLimits& limits, int effort_divisor) {
  std::int64_t tokens = 0;
  for (const std::int32_t length : lengths) {
    tokens +=
        padded_length(length, options.min_dynamic_context_parallel_size, options.sequence_parallel_size);
  }
  const std::size_t parts = tokens / options.ranks() / options.rank_capacity() / kMicrobatchesPerPart + 1;
  const std::int64_t effort = std::clamp(kEffortPerRank * (options.ranks() - 32), kMinEffort, kMaxEffort);
  return plan_in_parts(lengths, longest_first(lengths), options, parts, effort / effort_divisor, limits);
}

}  // namespace

std::optional<StepPlan> plan_dynamic_within(std::span<const std::int32_t> lengths,
                                            const PackingOptions& options, const TimeLimits& limits,
                                            int effort_divisor) {
  StepPlan plan = search_step(lengths, options, limits, effort_divisor);
  if (!reach_multiple(plan, lengths, options)) return std::nullopt;
  return plan;
}

StepPlan plan_dynamic(std::span<const std::int32_t> lengths, const PackingOptions& options) {
  if (std::optional<StepPlan> plan = plan_dynamic_within(lengths, options, {})) return *std::move(plan);

  // There are too few samples to reach the next multiple, so aim for the one below.
  PackingOptions fewest = options;
  fewest.cost.microbatch_overhead = kProhibitiveOverhead;
  StepPlan plan = search_step(lengths, fewest, {}, 1);
  const std::size_t needed = plan.microbatches.size();
  if (reach_multiple(plan, lengths, options)) return plan;
  throw Error(
      std::format("{} samples, which fill {} micro-batches, are too few to make a multiple of {}; raise "
                  "--global-batch-size or lower --microbatch-group-size-per-virtual-pipeline-stage",
                  lengths.size(), needed, options.microbatch_multiple));
}

}  // namespace dcp::packing
