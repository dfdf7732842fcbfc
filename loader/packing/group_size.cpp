#include "packing/group_size.h"

#include <algorithm>
#include <bit>

namespace dcp::packing {

std::vector<Ladder> ladders_for(const PackingOptions& options) {
  const int ranks = options.ranks();
  std::vector<Ladder> ladders;
  const auto exists = [&](int size) {
    return options.dynamic_group_sizes.empty() || std::ranges::contains(options.dynamic_group_sizes, size);
  };
  const auto offer = [&](const std::vector<int>& sizes) {
    Ladder ladder;
    for (const int size : sizes) {
      if (exists(size) && size >= options.min_dynamic_context_parallel_size)
        ladder.emplace_back(size, options);
    }
    if (ladder.empty() || ranks % ladder.front().ranks() != 0) return;
    ladder.emplace_back(ranks, options);
    ladders.push_back(std::move(ladder));
  };

  std::vector<int> powers;
  for (int size = 1; size <= ranks / 2; size *= 2) powers.push_back(size);
  offer(powers);
  if (options.dp > 1 && exists(options.cp) && !std::has_single_bit(static_cast<unsigned>(options.cp))) {
    std::erase_if(powers, [&](int size) { return options.cp % size != 0; });
    powers.push_back(options.cp);
    offer(powers);
  }
  ladders.push_back({GroupSize(ranks, options)});
  return ladders;
}

}  // namespace dcp::packing
