#include "order/blender.h"

#include <algorithm>
#include <limits>
#include <map>

namespace dcp::index {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Long enough to pay for choosing the candidates, and short enough to leave few.
std::int64_t window_for(std::size_t candidates, std::int64_t steps) {
  const std::int64_t wanted = candidates > 400 ? static_cast<std::int64_t>(candidates / 10) : 28;
  return std::min(wanted, (steps + 1) / 2);
}

}  // namespace

Blender::Blender(std::span<const double> weights, std::span<const std::int64_t> limits) : levels_(1) {
  std::map<double, std::vector<std::int16_t>> by_weight;
  for (std::size_t i = 0; i < weights.size(); ++i)
    by_weight[weights[i]].push_back(static_cast<std::int16_t>(i));
  Candidates& all = levels_.front().candidates;
  all.reserve(by_weight.size());
  for (const auto& [weight, members] : by_weight) {
    const auto first = static_cast<std::uint16_t>(state_.members.size());
    state_.members.insert(state_.members.end(), members.begin(), members.end());
    all.weights[all.size] = weight;
    all.taken[all.size] = 0;
    all.groups[all.size++] = static_cast<std::uint32_t>(state_.groups.size());
    state_.groups.push_back({.limit = limits.empty() ? -1 : limits[members.front()],
                             .first = first,
                             .end = static_cast<std::uint16_t>(state_.members.size()),
                             .next = first});
  }
  all.pad();
  state_.drift = by_weight.begin()->first;
}

void Blender::draw(std::span<std::int16_t> datasets, std::span<std::int64_t> samples) {
  state_.datasets = datasets.data();
  state_.samples = samples.data();
  run(0, state_.step + static_cast<std::int64_t>(datasets.size()), -kInfinity);
}

// Stops at `end`, or earlier where the winner's lead would be below `floor`.
void Blender::run(std::size_t depth, std::int64_t end, double floor) {
  Candidates& candidates = levels_[depth].candidates;
  const auto draw_until = [&](std::int64_t step) {
    const double least = state_.run(candidates, step, floor);
    recent_lead_ = state_.step < step ? floor : least;
    return state_.step == step;
  };
  if (candidates.size <= kMaxInRegisters || end - state_.step <= 2) {
    draw_until(end);
    return;
  }
  const std::size_t groups = state_.groups.size();
  if (levels_.size() == depth + 1) {
    levels_.push_back({{}, std::vector<std::uint32_t>(groups), 16.0 / static_cast<double>(groups)});
    levels_.back().candidates.reserve(groups);
  }
  Level& inner = levels_[depth + 1];
  const std::int64_t window = window_for(candidates.size, end - state_.step);
  while (state_.step < end) {
    const std::int64_t start = state_.step;
    const std::int64_t window_end = std::min(end, start + window);
    const double inner_floor = std::max(floor, recent_lead_ - inner.margin);
    // The slack is more than rounding can add to any error or lead, so no possible winner is left out.
    const auto time = static_cast<double>(std::max<std::int64_t>(window_end - 1, 1));
    select_candidates(candidates, window_end - 1, inner_floor + state_.drift * time - time * 0x1p-48,
                      inner.candidates, inner.origins.data());
    run(depth + 1, window_end, inner_floor);
    for (std::size_t i = 0; i < inner.candidates.size; ++i)
      candidates.taken[inner.origins[i]] = inner.candidates.taken[i];

    if (state_.step == window_end) {
      const bool crowded = inner.candidates.size > static_cast<std::size_t>(3 * window);
      inner.margin = std::max(inner.margin * (crowded ? 0.8 : 0.97), 1e-15);
    } else if (inner_floor == floor) {
      return;
    } else {
      inner.margin = std::min(inner.margin * 1.25, 2.0);
      // The lead fell a long way: one step over all candidates finds it again.
      if (state_.step == start && !draw_until(start + 1)) return;
    }
  }
}

std::vector<std::int64_t> Blender::counts() const {
  std::vector<std::int64_t> counts(state_.members.size());
  for (const WeightGroup& group : state_.groups) {
    for (std::size_t i = group.first; i < group.end; ++i) {
      counts[state_.members[i]] = group.rounds + (i < group.next ? 1 : 0);
    }
  }
  return counts;
}

}  // namespace dcp::index
