#include <format>

#include "dcp/error.h"
#include "packing/schedulers.h"

namespace dcp::packing {
namespace {

using PackList = std::vector<std::vector<std::int32_t>>;

PackList next_fit(std::span<const std::int32_t> lengths, const PackingOptions& options) {
  PackList packs;
  std::int64_t room = 0;
  const PackPadding& padding = options.padding;
  const std::int64_t max_samples = padding.max_sequences.value_or(INT32_MAX) - (padding.adds_dummy() ? 1 : 0);
  for (std::int32_t sample = 0; sample < std::ssize(lengths); ++sample) {
    const std::int64_t padded = padded_length(lengths[sample], options.cp, options.sequence_parallel_size);
    if (padded > room || std::ssize(packs.back()) == max_samples) {
      packs.emplace_back();
      room = std::int64_t{options.cp} * options.rank_capacity();
    }
    packs.back().push_back(sample);
    room -= padded;
  }
  return packs;
}

PackList as_list(const Packs& packs) {
  PackList list;
  for (std::size_t pack = 0; pack < packs.size(); ++pack) {
    list.emplace_back(packs[pack].begin(), packs[pack].end());
  }
  return list;
}

// Megatron's rule: the last pack that can spare a sample gives its last one to a new pack.
void split_to_multiple(PackList& packs, std::size_t samples, const PackingOptions& options) {
  const std::size_t multiple = std::size_t{1} * options.dp * options.microbatch_multiple;
  const std::size_t needed = (packs.size() + multiple - 1) / multiple * multiple;
  if (samples < needed) {
    throw Error(std::format(
        "{} needs {} packs, a multiple of {}, to give every rank work, but there are only {} samples; raise "
        "--global-batch-size or use default_dynamic_cp",
        name_of(options.scheduler), needed, multiple, samples));
  }
  for (std::size_t donor = packs.size() - 1; packs.size() < needed;) {
    while (packs[donor].size() == 1) --donor;
    packs.push_back({packs[donor].back()});
    packs[donor].pop_back();
  }
}

}  // namespace

StepPlan plan_static(std::span<const std::int32_t> lengths, const PackingOptions& options) {
  PackList packs = options.scheduler == Scheduler::kBestFit ? as_list(best_fit(lengths, options))
                                                            : next_fit(lengths, options);
  split_to_multiple(packs, lengths.size(), options);
  StepPlan plan;
  plan.microbatches.resize(packs.size() / options.dp);
  for (std::size_t pack = 0; pack < packs.size(); ++pack) {
    PlanGroup& group = plan.microbatches[pack / options.dp].emplace_back();
    group.first_rank = static_cast<int>(pack % options.dp) * options.cp;
    group.cp_size = options.cp;
    group.samples = std::move(packs[pack]);
    for (const std::int32_t sample : group.samples) {
      group.padded_lengths.push_back(
          padded_length(lengths[sample], options.cp, options.sequence_parallel_size));
    }
  }
  return plan;
}

}  // namespace dcp::packing
