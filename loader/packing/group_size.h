// What a pack costs in a group of a given number of ranks, and the sizes that may share a micro-batch.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "dcp/packing.h"

namespace dcp::packing {

// One rank's share of a pack.
struct Load {
  std::int64_t tokens = 0;
  std::int64_t squares = 0;

  void add(std::int64_t share) {
    tokens += share;
    squares += share * share;
  }
};

// Only correctly rounded operations are used (no pow, exp or log), so every machine gets the same bits.
class GroupSize {
 public:
  GroupSize(int ranks, const PackingOptions& options)
      : ranks_(ranks),
        granule_(static_cast<std::uint32_t>(padded_length(1, ranks, options.sequence_parallel_size) / ranks)),
        capacity_(options.rank_capacity()),
        attention_(ranks / options.cost.attention_break_even),
        ring_((ranks - 1) * (ranks <= options.cost.ranks_per_node ? options.cost.ring_cost_in_node
                                                                  : options.cost.ring_cost_across_nodes)) {}

  int ranks() const { return ranks_; }
  bool holds(const Load& load) const { return load.tokens <= capacity_; }

  // One rank's tokens of a padded sample.
  std::int64_t share(std::int32_t length) const {
    const std::uint32_t multiple = granule_ * ranks_;
    return multiple == 1 ? length : std::int64_t{(length - 1U) / multiple + 1} * granule_;
  }
  Load alone(std::int32_t length) const {
    Load load;
    load.add(share(length));
    return load;
  }

  // The ring exchange overlaps with attention.
  double time(const Load& load) const {
    const auto tokens = static_cast<double>(load.tokens);
    return tokens + std::max(attention_ * static_cast<double>(load.squares), ring_ * tokens);
  }

  // The longest sample that can join `load` within the capacity and about `budget` of time; 0 if none can.
  std::int64_t longest_addition(const Load& load, double budget) const {
    const auto tokens = static_cast<double>(load.tokens);
    const double left = budget - tokens - attention_ * static_cast<double>(load.squares);
    double most = std::min(static_cast<double>(capacity_ - load.tokens), budget / (1 + ring_) - tokens);
    if (most < 1 || left < 1) return 0;
    if (most + attention_ * most * most > left) {
      most = std::min(most, 2 * left / (1 + std::sqrt(1 + 4 * attention_ * left)));
    }
    const auto whole = static_cast<std::uint32_t>(most);
    return std::int64_t{granule_ == 1 ? whole : whole - whole % granule_} * ranks_;
  }

 private:
  int ranks_;
  std::uint32_t granule_;
  std::int64_t capacity_;
  double attention_;
  double ring_;
};

// Group sizes in increasing order, ending with the group of all ranks. Apart from that last size, each size
// is a multiple of the one before. Groups that are placed from the largest down therefore all start at a
// multiple of their size.
using GroupSizes = std::vector<GroupSize>;

// The sets of sizes that Megatron's process groups allow. The last is the one group of all ranks.
std::vector<GroupSizes> allowed_group_sizes(const PackingOptions& options);

}  // namespace dcp::packing
