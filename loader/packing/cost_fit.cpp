#include "dcp/cost_fit.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>

#include "dcp/error.h"
#include "packing/group_size.h"

namespace dcp {
namespace {

constexpr std::size_t kHoldOutPeriod = 4;
constexpr double CostModel::* kCoefficients[] = {
    &CostModel::attention_break_even, &CostModel::microbatch_overhead, &CostModel::ring_cost_in_node,
    &CostModel::ring_cost_across_nodes};

struct Measurement {
  packing::Load load;
  int cp_size;
  double seconds;
};
using Measurements = std::span<const Measurement>;

Measurement summarize(const TimedPack& pack, std::size_t number) {
  const auto refuse = [&](const char* rule) {
    throw UsageError(std::format("timed pack {}: {}", number + 1, rule));
  };
  if (!(pack.seconds >= 1e-9 && pack.seconds <= 1e9)) refuse("seconds must be from 1e-9 to 1e9");
  if (pack.cp_size < 1 || pack.cp_size > (1 << 20)) refuse("cp_size must be from 1 to 2^20");
  if (pack.lengths.empty() || std::ranges::min(pack.lengths) < 1) refuse("it needs lengths of 1 or more");
  const packing::GroupSize group(pack.cp_size, {});
  packing::Load load;
  for (const std::int32_t length : pack.lengths) {
    load.add(group.share(length));
    if (load.tokens > INT32_MAX) refuse("a rank cannot hold 2^31 tokens or more");
  }
  return {load, pack.cp_size, pack.seconds};
}

// Each pack's time in the model's unit, divided by its measured seconds.
std::vector<double> ratios_of(Measurements measurements, const CostModel& cost) {
  const PackingOptions options{.cost = cost};
  return measurements | std::views::transform([&](const Measurement& each) {
           const double time = packing::GroupSize(each.cp_size, options).time(each.load);
           return (time + cost.microbatch_overhead) / each.seconds;
         }) |
         std::ranges::to<std::vector>();
}

// The unit of time that gives the least sum of squared relative errors.
double best_unit(std::span<const double> ratios) {
  double sum = 0, squares = 0;
  for (const double ratio : ratios) {
    sum += ratio;
    squares += ratio * ratio;
  }
  return sum / squares;
}

// This is a negative log posterior, for Gaussian relative errors of unknown variance. Its weak prior keeps a
// coefficient near its initial value where many values fit equally well. That happens in real jobs, whose
// packs are all about full, so that the overhead cannot be told from the tokens' time.
double loss_of(Measurements measurements, const CostModel& cost, const CostModel& initial) {
  const std::vector<double> ratios = ratios_of(measurements, cost);
  const double unit = best_unit(ratios);
  double squares = 1e-9;  // It keeps the logarithm finite when the fit is exact.
  for (const double ratio : ratios) squares += std::pow(unit * ratio - 1, 2);
  double loss = static_cast<double>(ratios.size()) * std::log(squares);
  for (const auto coefficient : kCoefficients) {
    if (initial.*coefficient > 0) loss += std::pow(std::log(cost.*coefficient / initial.*coefficient), 2);
  }
  return loss;
}

// A ring cost has no gradient while attention hides the exchange. So the search scans a range of factors for
// one coefficient at a time, and narrows the range when no factor helps.
CostModel search(Measurements measurements, const CostModel& initial) {
  constexpr int kMaxRounds = 500;
  CostModel best = initial;
  double least = loss_of(measurements, best, initial);
  double step = 1;
  for (int round = 0; round < kMaxRounds && step > 1e-4; ++round) {
    const CostModel before = best;
    for (const auto coefficient : kCoefficients) {
      const double center = best.*coefficient;
      for (int steps = -6; steps <= 6; ++steps) {
        CostModel trial = best;
        trial.*coefficient = center * std::exp2(steps * step);
        if (const double loss = loss_of(measurements, trial, initial); loss < least) {
          least = loss;
          best = trial;
        }
      }
    }
    if (best == before) step /= 2;
  }
  return best;
}

PredictionError error_of(Measurements measurements, const CostModel& cost, double unit) {
  PredictionError error;
  for (const double ratio : ratios_of(measurements, cost)) {
    error.mean += std::abs(unit * ratio - 1) / static_cast<double>(measurements.size());
    error.max = std::max(error.max, std::abs(unit * ratio - 1));
  }
  return error;
}

}  // namespace

CostFit fit_cost_model(std::span<const TimedPack> packs, const CostModel& initial) {
  check_options({.max_seqlen_per_dp_cp_rank = 1, .cost = initial});
  if (packs.size() < kMinTimedPacks)
    throw UsageError(
        std::format("a fit needs at least {} timed packs, not {}", kMinTimedPacks, packs.size()));
  std::vector<Measurement> fitted, held_out;
  for (const auto& [number, pack] : std::views::enumerate(packs))
    ((number + 1) % kHoldOutPeriod == 0 ? held_out : fitted).push_back(summarize(pack, number));
  const CostModel cost = search(fitted, initial);
  const double unit = best_unit(ratios_of(fitted, cost));
  return {.cost = cost,
          .seconds_per_token = unit,
          .held_out_packs = held_out.size(),
          .error = error_of(held_out, cost, unit),
          .initial_error = error_of(held_out, initial, best_unit(ratios_of(fitted, initial)))};
}

}  // namespace dcp
