#include "packing/filler.h"

#include <limits>
#include <queue>

namespace dcp::packing {

constexpr double kNever = std::numeric_limits<double>::infinity();

const Microbatch* Filler::fill(Pool& pool, const Recipe& recipe) {
  held_.clear();
  for (const auto& [begin, end] : recipe.held_back) {
    for (int sample = begin; sample < end && (sample = pool.next(sample)) < end;) {
      pool.take(sample);
      held_.push_back(sample);
    }
  }
  const Microbatch* batch = pool.empty() ? nullptr : fill_groups(pool, recipe);
  for (const int sample : held_) pool.put_back(sample);
  return batch;
}

const Microbatch* Filler::fill_groups(Pool& pool, const Recipe& recipe) {
  batch_.groups.clear();
  batch_.samples.clear();
  batch_.time = batch_.worth = 0;
  idle_ = ranks_;
  longest_alone_.clear();
  for (const GroupSize& size : *recipe.ladder) {
    longest_alone_.push_back(size.longest_addition({}, recipe.budget));
  }
  if (std::ranges::max(longest_alone_) < pool.length(pool.longest())) return nullptr;

  open_longest(pool, recipe);
  if (recipe.densest_first) open_densest(pool, recipe);
  if (!occupy_idle_ranks(pool, *recipe.ladder)) return nullptr;
  for (const Group& group : batch_.groups) batch_.time = std::max(batch_.time, group.time);
  return &batch_;
}

// Adds the longest sample that fits, again and again, so that short ones are left to close the gaps.
Group Filler::pack(Pool& pool, const GroupSize& size, int leader, double budget) {
  Group group{.size = &size, .begin = static_cast<int>(batch_.samples.size())};
  Load load;
  for (int sample = leader; sample != pool.end();
       sample = pool.longest_up_to(size.longest_addition(load, budget))) {
    pool.take(sample);
    batch_.samples.push_back(sample);
    load.add(size.share(pool.length(sample)));
    group.worth += worths_[sample];
  }
  group.end = static_cast<int>(batch_.samples.size());
  group.time = size.time(load);
  return group;
}

void Filler::keep(const Group& group) {
  batch_.groups.push_back(group);
  batch_.worth += group.worth;
  idle_ -= group.size->ranks();
}

// Gives each leader the fewest ranks that finish it in time.
void Filler::open_longest(Pool& pool, const Recipe& recipe) {
  const Ladder& ladder = *recipe.ladder;
  do {
    std::int64_t limit = 0;
    for (std::size_t rung = 0; rung < ladder.size() && ladder[rung].ranks() <= idle_; ++rung) {
      limit = std::max(limit, longest_alone_[rung]);
    }
    const int leader = pool.longest_up_to(limit);
    if (leader == pool.end()) return;
    std::size_t rung = 0;
    while (longest_alone_[rung] < pool.length(leader)) ++rung;
    keep(pack(pool, ladder[rung], leader, recipe.budget));
  } while (!recipe.densest_first);
}

// A size's density seldom rises as the pool drains, so its last known value tells which size to try next.
void Filler::open_densest(Pool& pool, const Recipe& recipe) {
  const Ladder& ladder = *recipe.ladder;
  densities_.assign(ladder.size(), kNever);
  while (idle_ > 0) {
    const auto best = std::ranges::max_element(densities_);
    if (*best == 0) return;
    const auto rung = static_cast<std::size_t>(best - densities_.begin());
    const int leader = pool.longest_up_to(longest_alone_[rung]);
    if (ladder[rung].ranks() > idle_ || leader == pool.end() ||
        (rung > 0 && pool.length(leader) <= longest_alone_[rung - 1])) {
      *best = 0;
      continue;
    }
    const Group group = pack(pool, ladder[rung], leader, recipe.budget);
    *best = group.worth / group.size->ranks();
    if (*best == std::ranges::max(densities_)) {
      keep(group);
    } else {
      for (int i = group.begin; i < group.end; ++i) pool.put_back(batch_.samples[i]);
      batch_.samples.resize(group.begin);
    }
  }
}

Group Filler::measured(const Pool& pool, const GroupSize& size, int begin, int end) const {
  Load load;
  for (int i = begin; i < end; ++i) load.add(size.share(pool.length(batch_.samples[i])));
  return {.size = &size, .begin = begin, .end = end, .time = size.holds(load) ? size.time(load) : kNever};
}

// Gives idle ranks to one group: a second group takes its later samples, or else it climbs a rung.
bool Filler::spread(const Pool& pool, const Ladder& ladder, Group group, std::size_t position) {
  if (group.end - group.begin > 1) {
    const int middle = (group.begin + group.end) / 2;
    for (const GroupSize& size : ladder) {
      if (size.ranks() > idle_) break;
      const Group second = measured(pool, size, middle, group.end);
      if (second.time > group.time) continue;
      batch_.groups[position] = measured(pool, *group.size, group.begin, middle);
      keep(second);
      return true;
    }
  }
  if (group.size == &ladder.back()) return false;
  const Group wider = measured(pool, *(group.size + 1), group.begin, group.end);
  const int needed = wider.size->ranks() - group.size->ranks();
  if (needed > idle_ || wider.time == kNever) return false;
  batch_.groups[position] = wider;
  idle_ -= needed;
  return true;
}

bool Filler::occupy_idle_ranks(const Pool& pool, const Ladder& ladder) {
  if (idle_ == 0) return true;
  std::priority_queue<std::pair<double, std::size_t>> slowest;
  const auto enqueue = [&](std::size_t position) { slowest.emplace(batch_.groups[position].time, position); };
  for (std::size_t position = 0; position < batch_.groups.size(); ++position) enqueue(position);
  while (idle_ > 0 && !slowest.empty()) {
    const std::size_t position = slowest.top().second;
    const std::size_t count = batch_.groups.size();
    slowest.pop();
    if (spread(pool, ladder, batch_.groups[position], position)) enqueue(position);
    if (batch_.groups.size() > count) enqueue(count);
  }
  return idle_ == 0;
}

}  // namespace dcp::packing
