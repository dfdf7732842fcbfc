// Fills one micro-batch from a pool of samples, within a budget of time.
#pragma once

#include <array>
#include <limits>
#include <span>
#include <vector>

#include "packing/group_size.h"
#include "packing/sample_pool.h"

namespace dcp::packing {

// A choice and a pool together determine a micro-batch, so the search stores choices instead of
// micro-batches.
struct PackingChoice {
  const GroupSizes* group_sizes = nullptr;
  double budget = 0;
  // The first group always starts with the longest sample. If this is true, each later group has the size
  // that does the most work for each rank. Otherwise each group starts with the longest sample that is left.
  bool densest_first = false;
  // Ranges of samples that must wait for a later micro-batch.
  std::array<std::pair<int, int>, 3> held_back = {};
  // Refining may raise the budget up to this value.
  double max_budget = std::numeric_limits<double>::infinity();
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

class MicrobatchPacker {
 public:
  // `worths` gives each sample's priority, and must outlive the packer.
  MicrobatchPacker(std::span<const double> worths, int ranks) : worths_(worths), ranks_(ranks) {}

  // Takes samples out of `pool`, the longest among them. Returns null if they cannot occupy every rank.
  // The result lasts until the next call.
  const Microbatch* fill(SamplePool& pool, const PackingChoice& choice);

 private:
  const Microbatch* fill_groups(SamplePool& pool, const PackingChoice& choice);
  Group pack(SamplePool& pool, const GroupSize& size, int leader, double budget);
  void keep(const Group& group);
  void open_longest(SamplePool& pool, const PackingChoice& choice);
  void open_densest(SamplePool& pool, const PackingChoice& choice);
  Group measured(const SamplePool& pool, const GroupSize& size, int begin, int end) const;
  bool spread(const SamplePool& pool, const GroupSizes& group_sizes, Group group, std::size_t position);
  bool occupy_idle_ranks(const SamplePool& pool, const GroupSizes& group_sizes);

  std::span<const double> worths_;
  int ranks_;
  int idle_ = 0;
  Microbatch batch_;
  std::vector<int> held_;
  std::vector<std::int64_t> longest_alone_;  // For each group size, within the budget.
  std::vector<double> densities_;
};

}  // namespace dcp::packing
