#include "loader/index/blender.h"

#include <algorithm>
#include <limits>
#include <map>

namespace dcp::index {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Long enough to pay for choosing the candidates, and short enough to leave few.
std::int64_t window_for(std::size_t candidates, std::int64_t steps) {
  const std::int64_t wanted = candidates > 400 ? static_cast<std::int64_t>(candidates / 12) : 16;
  return std::min(wanted, (steps + 1) / 2);
}

}  // namespace

Blender::Blender(std::span<const double> weights, std::span<const std::int64_t> limits) : levels_(1) {
  std::map<double, std::vector<std::int16_t>> by_weight;
  for (std::size_t i = 0; i < weights.size(); ++i)
    by_weight[weights[i]].push_back(static_cast<std::int16_t>(i));
  Field& all = levels_.front().field;
  all.reserve(by_weight.size());
  for (const auto& [weight, members] : by_weight) {
    const auto first = static_cast<std::uint16_t>(race_.members.size());
    race_.members.insert(race_.members.end(), members.begin(), members.end());
    all.weights[all.size] = weight;
    all.taken[all.size] = 0;
    all.groups[all.size++] = static_cast<std::uint32_t>(race_.groups.size());
    race_.groups.push_back({.limit = limits.empty() ? -1 : limits[members.front()],
                            .first = first,
                            .end = static_cast<std::uint16_t>(race_.members.size()),
                            .next = first});
  }
  all.pad();
}

void Blender::draw(std::span<std::int16_t> datasets, std::span<std::int64_t> samples) {
  race_.datasets = datasets.data();
  race_.samples = samples.data();
  run(0, race_.step + static_cast<std::int64_t>(datasets.size()), -kInfinity);
}

// Stops at `end`, or earlier where the winner would be below `floor`.
void Blender::run(std::size_t depth, std::int64_t end, double floor) {
  Field& field = levels_[depth].field;
  if (field.size <= kMostRacers || end - race_.step <= 1) {
    recent_error_ = std::min(race_.run(field, end, floor), race_.step < end ? floor : recent_error_ + 1);
    return;
  }
  if (levels_.size() == depth + 1) levels_.emplace_back().field.reserve(race_.groups.size());
  Level& inner = levels_[depth + 1];
  inner.origins.resize(race_.groups.size());
  const double spacing = 1.0 / static_cast<double>(race_.groups.size());
  const std::int64_t window = window_for(field.size, end - race_.step);
  while (race_.step < end) {
    const std::int64_t window_end = std::min(end, race_.step + window);
    const double inner_floor = std::max(floor, recent_error_ - inner.margin);
    select_candidates(field, window_end - 1, inner_floor, inner.field, inner.origins.data());
    run(depth + 1, window_end, inner_floor);
    for (std::size_t i = 0; i < inner.field.size; ++i) field.taken[inner.origins[i]] = inner.field.taken[i];
    if (race_.step == window_end) {
      inner.margin *= 0.97;
    } else if (inner_floor == floor) {
      return;
    } else {
      inner.margin = std::max(inner.margin * 1.25, spacing);
    }
  }
}

std::vector<std::int64_t> Blender::counts() const {
  std::vector<std::int64_t> counts(race_.members.size());
  for (const Group& group : race_.groups) {
    for (std::size_t i = group.first; i < group.end; ++i) {
      counts[race_.members[i]] = group.rounds + (i < group.next ? 1 : 0);
    }
  }
  return counts;
}

}  // namespace dcp::index
