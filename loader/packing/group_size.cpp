#include "packing/group_size.h"

#include <algorithm>
#include <bit>

namespace dcp::packing {

std::vector<GroupSizes> allowed_group_sizes(const PackingOptions& options) {
  const int ranks = options.ranks();
  std::vector<GroupSizes> size_sets;
  const auto exists = [&](int size) {
    return options.dynamic_group_sizes.empty() || std::ranges::contains(options.dynamic_group_sizes, size);
  };
  const auto offer = [&](const std::vector<int>& sizes) {
    GroupSizes group_sizes;
    for (const int size : sizes) {
      if (exists(size) && size >= options.min_dynamic_context_parallel_size)
        group_sizes.emplace_back(size, options);
    }
    if (group_sizes.empty() || ranks % group_sizes.front().ranks() != 0) return;
    group_sizes.emplace_back(ranks, options);
    size_sets.push_back(std::move(group_sizes));
  };

  std::vector<int> powers;
  for (int size = 1; size <= ranks / 2; size *= 2) powers.push_back(size);
  offer(powers);
  if (options.dp > 1 && exists(options.cp) && !std::has_single_bit(static_cast<unsigned>(options.cp))) {
    std::erase_if(powers, [&](int size) { return options.cp % size != 0; });
    powers.push_back(options.cp);
    offer(powers);
  }
  size_sets.push_back({GroupSize(ranks, options)});
  return size_sets;
}

}  // namespace dcp::packing
