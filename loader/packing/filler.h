// Fills one micro-batch from a pool of samples, within a budget of time.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "packing/group_size.h"
#include "packing/pool.h"

namespace dcp::packing {

// With the pool, this decides the micro-batch, so the search stores recipes and not their results.
struct Recipe {
  const Ladder* ladder = nullptr;
  double budget = 0;
  // After the first group, which the longest sample leads, open whichever size does the most work for each
  // rank. Otherwise the longest sample left leads every group.
  bool densest_first = false;
  // Ranges of samples that must wait for a later micro-batch.
  std::array<std::pair<int, int>, 3> held_back = {};
};

struct Group {
  const GroupSize* size = nullptr;
  int begin = 0;  // Its range of Microbatch::samples.
  int end = 0;
  double time = 0;
  double worth = 0;
};

struct Microbatch {
  std::vector<Group> groups;
  std::vector<int> samples;
  double time = 0;
  double worth = 0;
};

class Filler {
 public:
  // `worths` gives each sample's claim on a place, and must outlive the filler.
  Filler(std::span<const double> worths, int ranks) : worths_(worths), ranks_(ranks) {}

  // Takes samples out of `pool`, the longest among them. Returns null if they cannot occupy every rank.
  // The result lasts until the next call.
  const Microbatch* fill(Pool& pool, const Recipe& recipe);

 private:
  const Microbatch* fill_groups(Pool& pool, const Recipe& recipe);
  Group pack(Pool& pool, const GroupSize& size, int leader, double budget);
  void keep(const Group& group);
  void open_longest(Pool& pool, const Recipe& recipe);
  void open_densest(Pool& pool, const Recipe& recipe);
  Group measured(const Pool& pool, const GroupSize& size, int begin, int end) const;
  bool spread(const Pool& pool, const Ladder& ladder, Group group, std::size_t position);
  bool occupy_idle_ranks(const Pool& pool, const Ladder& ladder);

  std::span<const double> worths_;
  int ranks_;
  int idle_ = 0;
  Microbatch batch_;
  std::vector<int> held_;
  std::vector<std::int64_t> longest_alone_;  // For each size of the ladder, within the budget.
  std::vector<double> densities_;
};

}  // namespace dcp::packing
