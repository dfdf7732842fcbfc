// Reads another scheduler's plan, so that the cost model can compare it with dcp's.

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "dcp/error.h"
#include "dcp/packing.h"

namespace dcp {

StepPlan plan_from_ranks(const SamplesByRank& samples, std::span<const std::int32_t> lengths,
                         const PackingOptions& options) {
  check_options(options);
  if (lengths.empty()) throw Error("there are no samples in the plan");
  std::vector<char> is_placed(lengths.size());
  StepPlan plan;
  for (const auto& [number, ranks] : std::views::enumerate(samples)) {
    const auto refuse = [&](const std::string& cause) {
      throw Error(std::format("micro-batch {} {}", number, cause));
    };
    if (std::ssize(ranks) != options.ranks())
      refuse(std::format("has {} ranks, but the options give {}", ranks.size(), options.ranks()));
    std::vector<PlanGroup>& groups = plan.microbatches.emplace_back();
    for (const auto& [rank, pack] : std::views::enumerate(ranks)) {
      if (pack.empty()) refuse(std::format("has no sample for rank {}", rank));
      if (!groups.empty() && groups.back().samples == pack) {
        ++groups.back().cp_size;
      } else {
        groups.push_back({static_cast<int>(rank), 1, pack, {}});
      }
    }
    for (PlanGroup& group : groups) {
      std::int64_t tokens = 0;
      for (const std::int32_t sample : group.samples) {
        if (sample < 0 || sample >= std::ssize(lengths))
          refuse(std::format("has sample {}, but there are {} lengths", sample, lengths.size()));
        if (std::exchange(is_placed[sample], 1) != 0)
          refuse(std::format("places sample {} a second time", sample));
        if (lengths[sample] < 1) refuse(std::format("has sample {}, of {} tokens", sample, lengths[sample]));
        const std::int64_t padded =
            padded_length(lengths[sample], group.cp_size, options.sequence_parallel_size);
        tokens += padded;
        if (tokens > INT32_MAX) refuse("has a pack of 2^31 tokens or more");
        group.padded_lengths.push_back(static_cast<std::int32_t>(padded));
      }
    }
  }
  if (const auto missing = std::ranges::find(is_placed, 0); missing != is_placed.end())
    throw Error(std::format("the plan leaves out sample {}", missing - is_placed.begin()));
  return plan;
}

}  // namespace dcp
