#include "samples/documents/group_packing.h"

#include <utility>

namespace dcp::index {

std::vector<std::int32_t> group_lengths(std::vector<std::int32_t> lengths, int group_size,
                                        const PackingOptions& options) {
  if (group_size == 1) return lengths;
  std::vector<std::int32_t> sums(lengths.size() / group_size);
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    sums[i / group_size] += static_cast<std::int32_t>(
        padded_length(lengths[i], options.largest_group(), options.sequence_parallel_size));
  }
  return sums;
}

StepPlan plan_groups(std::span<const std::int32_t> lengths, int group_size, const PackingOptions& options) {
  std::vector<std::int32_t> planned = group_lengths({lengths.begin(), lengths.end()}, group_size, options);
  const std::int64_t groups = std::ssize(planned);
  // A planner gives every pack a sample, so it gets placeholders of one token, which are removed afterwards.
  const std::int64_t multiple = std::int64_t{options.dp} * options.microbatch_multiple;
  planned.resize((groups + multiple - 1) / multiple * multiple, 1);
  StepPlan plan = plan_step(planned, options);
  for (std::vector<PlanGroup>& microbatch : plan.microbatches) {
    for (PlanGroup& pack : microbatch) {
      pack.padded_lengths.clear();
      for (const std::int32_t group : std::exchange(pack.samples, {})) {
        if (group >= groups) continue;
        for (std::int32_t sample = group * group_size; sample < (group + 1) * group_size; ++sample) {
          pack.samples.push_back(sample);
          pack.padded_lengths.push_back(static_cast<std::int32_t>(
              padded_length(lengths[sample], pack.cp_size, options.sequence_parallel_size)));
        }
      }
    }
  }
  return plan;
}

}  // namespace dcp::index
