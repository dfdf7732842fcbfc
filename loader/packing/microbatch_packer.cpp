#include "packing/microbatch_packer.h"

#include <limits>
#include <queue>

namespace dcp::packing {

constexpr double kNever = std::numeric_limits<double>::infinity();

const Microbatch* MicrobatchPacker::fill(SamplePool& pool, const PackingChoice& choice) {
  held_.clear();
  for (const auto& [begin, end] : choice.held_back) {
    for (int sample = begin; sample < end && (sample = pool.next(sample)) < end;) {
      pool.take(sample);
      held_.push_back(sample);
    }
  }
  const Microbatch* batch = pool.empty() ? nullptr : fill_groups(pool, choice);
  for (const int sample : held_) pool.put_back(sample);
  return batch;
}

const Microbatch* MicrobatchPacker::fill_groups(SamplePool& pool, const PackingChoice& choice) {
  batch_.groups.clear();
  batch_.samples.clear();
  batch_.time = batch_.worth = 0;
  idle_ = ranks_;
  longest_alone_.clear();
  for (const GroupSize& size : *choice.group_sizes) {
    longest_alone_.push_back(size.longest_addition({}, choice.budget));
  }
  if (std::ranges::max(longest_alone_) < pool.length(pool.longest())) return nullptr;

  open_longest(pool, choice);
  if (choice.densest_first) open_densest(pool, choice);
  if (!occupy_idle_ranks(pool, *choice.group_sizes)) return nullptr;
  for (const Group& group : batch_.groups) batch_.time = std::max(batch_.time, group.time);
  return &batch_;
}

// Adds the longest sample that fits, again and again, so that short ones are left to close the gaps.
Group MicrobatchPacker::pack(SamplePool& pool, const GroupSize& size, int leader, double budget) {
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

void MicrobatchPacker::keep(const Group& group) {
  batch_.groups.push_back(group);
  batch_.worth += group.worth;
  idle_ -= group.size->ranks();
}

// Gives each leader the fewest ranks that finish it in time.
void MicrobatchPacker::open_longest(SamplePool& pool, const PackingChoice& choice) {
  const GroupSizes& group_sizes = *choice.group_sizes;
  do {
    std::int64_t limit = 0;
    for (std::size_t option = 0; option < group_sizes.size() && group_sizes[option].ranks() <= idle_;
         ++option) {
      limit = std::max(limit, longest_alone_[option]);
    }
    const int leader = pool.longest_up_to(limit);
    if (leader == pool.end()) return;
    std::size_t option = 0;
    while (longest_alone_[option] < pool.length(leader)) ++option;
    keep(pack(pool, group_sizes[option], leader, choice.budget));
  } while (!choice.densest_first);
}

// A size's density seldom rises as the pool drains, so its last known value tells which size to try next.
void MicrobatchPacker::open_densest(SamplePool& pool, const PackingChoice& choice) {
  const GroupSizes& group_sizes = *choice.group_sizes;
  densities_.assign(group_sizes.size(), kNever);
  while (idle_ > 0) {
    const auto best = std::ranges::max_element(densities_);
    if (*best == 0) return;
    const auto option = static_cast<std::size_t>(best - densities_.begin());
    const int leader = pool.longest_up_to(longest_alone_[option]);
    if (group_sizes[option].ranks() > idle_ || leader == pool.end() ||
        (option > 0 && pool.length(leader) <= longest_alone_[option - 1])) {
      *best = 0;
      continue;
    }
    const Group group = pack(pool, group_sizes[option], leader, choice.budget);
    *best = group.worth / group.size->ranks();
    if (*best == std::ranges::max(densities_)) {
      keep(group);
    } else {
      for (int i = group.begin; i < group.end; ++i) pool.put_back(batch_.samples[i]);
      batch_.samples.resize(group.begin);
    }
  }
}

Group MicrobatchPacker::measured(const SamplePool& pool, const GroupSize& size, int begin, int end) const {
  Load load;
  for (int i = begin; i < end; ++i) load.add(size.share(pool.length(batch_.samples[i])));
  return {.size = &size, .begin = begin, .end = end, .time = size.holds(load) ? size.time(load) : kNever};
}

// Gives idle ranks to one group: a second group takes its later samples, or else it climbs a option.
bool MicrobatchPacker::spread(const SamplePool& pool, const GroupSizes& group_sizes, Group group,
                              std::size_t position) {
  if (group.end - group.begin > 1) {
    const int middle = (group.begin + group.end) / 2;
    for (const GroupSize& size : group_sizes) {
      if (size.ranks() > idle_) break;
      const Group second = measured(pool, size, middle, group.end);
      if (second.time > group.time) continue;
      batch_.groups[position] = measured(pool, *group.size, group.begin, middle);
      keep(second);
      return true;
    }
  }
  if (group.size == &group_sizes.back()) return false;
  const Group wider = measured(pool, *(group.size + 1), group.begin, group.end);
  const int needed = wider.size->ranks() - group.size->ranks();
  if (needed > idle_ || wider.time == kNever) return false;
  batch_.groups[position] = wider;
  idle_ -= needed;
  return true;
}

bool MicrobatchPacker::occupy_idle_ranks(const SamplePool& pool, const GroupSizes& group_sizes) {
  if (idle_ == 0) return true;
  std::priority_queue<std::pair<double, std::size_t>> slowest;
  const auto enqueue = [&](std::size_t position) { slowest.emplace(batch_.groups[position].time, position); };
  for (std::size_t position = 0; position < batch_.groups.size(); ++position) enqueue(position);
  while (idle_ > 0 && !slowest.empty()) {
    const std::size_t position = slowest.top().second;
    const std::size_t count = batch_.groups.size();
    slowest.pop();
    if (spread(pool, group_sizes, batch_.groups[position], position)) enqueue(position);
    if (batch_.groups.size() > count) enqueue(count);
  }
  return idle_ == 0;
}

}  // namespace dcp::packing
