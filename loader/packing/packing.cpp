#include "dcp/packing.h"

#include <algorithm>
#include <format>
#include <limits>
#include <numeric>
#include <ranges>

#include "dcp/error.h"
#include "packing/group_size.h"
#include "packing/pipeline/balance.h"
#include "packing/pipeline/pipeline_schedule.h"
#include "packing/schedulers.h"

namespace dcp {
namespace {

constexpr std::int64_t kMaxRanks = 1 << 20;
constexpr std::int64_t kMaxSequences = 1 << 24;
constexpr std::int64_t kMaxStages = 1024;
constexpr std::int64_t kMxfp8Block = 32;
constexpr std::int64_t kLargestInt32 = std::numeric_limits<std::int32_t>::max();

template <typename Number>
void check_range(std::string_view name, Number value, Number least, Number most) {
  if (value >= least && value <= most) return;
  throw UsageError(std::format("{} must be from {} to {}, not {}", name, least, most, value));
}

void check_padding(const PackingOptions& options) {
  const PackPadding& padding = options.padding;
  const std::int64_t alignment = options.pack_alignment();
  if (padding.alignment)
    check_range<std::int64_t>("--pad-packed-seq-alignment", *padding.alignment, 1, kLargestInt32);
  if (options.max_seqlen_per_dp_cp_rank < alignment ||
      (padding.to_max && options.max_seqlen_per_dp_cp_rank % alignment != 0)) {
    throw UsageError(std::format(
        "{} pads a rank's tokens to a multiple of {}, so --max-seqlen-per-dp-cp-rank must be {} that, not {}",
        padding.mxfp8 ? "--fp8-choice mxfp8" : "--pad-packed-seq-alignment", alignment,
        padding.to_max ? "a multiple of" : "at least", options.max_seqlen_per_dp_cp_rank));
  }
  if (!padding.max_sequences) return;
  check_range<std::int64_t>("--cuda-graph-thd-max-packed-sequences", *padding.max_sequences,
                            padding.adds_dummy() ? 2 : 1, kMaxSequences);
  if (options.scheduler != Scheduler::kDpBalanced) {
    throw UsageError(
        "--cuda-graph-thd-max-packed-sequences needs --sequence-packing-scheduler dp_balanced. Other "
        "schedulers take --fixed-shape-sequences");
  }
}

void check_pipeline(const PackingOptions& options) {
  const PipelineOptions& pipeline = options.pipeline;
  check_range<std::int64_t>("the number of pipeline stages", pipeline.stages, 1, kMaxStages);
  check_range<std::int64_t>("the number of virtual stages", pipeline.virtual_stages, 1, kMaxStages);
  if (pipeline.virtual_stages == 1 || options.microbatch_multiple >= pipeline.stages) return;
  throw UsageError(
      std::format("with virtual stages, --microbatch-group-size-per-virtual-pipeline-stage must be at least "
                  "the {} pipeline stages, not {}",
                  pipeline.stages, options.microbatch_multiple));
}

}  // namespace

std::string_view name_of(Scheduler scheduler) {
  if (scheduler == Scheduler::kDpBalanced) return "dp_balanced";
  return scheduler == Scheduler::kBestFit ? "best_fit" : "default_dynamic_cp";
}

Scheduler scheduler_named(std::string_view name) {
  for (const Scheduler scheduler : kSchedulers) {
    if (name_of(scheduler) == name) return scheduler;
  }
  throw UsageError(std::format(
      "--sequence-packing-scheduler must be dp_balanced, best_fit or default_dynamic_cp, not \"{}\"", name));
}

const PlanGroup& StepPlan::group_of(std::size_t microbatch, int rank) const {
  if (microbatch < microbatches.size()) {
    const std::vector<PlanGroup>& groups = microbatches[microbatch];
    const auto found = std::ranges::partition_point(
        groups, [rank](const PlanGroup& group) { return group.first_rank + group.cp_size <= rank; });
    if (rank >= 0 && found != groups.end()) return *found;
  }
  throw UsageError(std::format("the plan has no rank {} in micro-batch {}", rank, microbatch));
}

std::int64_t padded_length(std::int64_t length, int cp_size, int sequence_parallel_size) {
  const std::int64_t multiple = (cp_size == 1 ? 1 : std::int64_t{2} * cp_size) * sequence_parallel_size;
  return (length + multiple - 1) / multiple * multiple;
}

std::int64_t PackingOptions::rank_multiple() const {
  return padded_length(1, largest_group(), sequence_parallel_size) / largest_group();
}

std::int64_t PackingOptions::pack_alignment() const {
  if (!padding.adds_dummy()) return 1;
  // Sequence parallelism divides a rank's tokens again, and each part must still be aligned.
  const std::int64_t needed = (padding.mxfp8 ? kMxfp8Block : 2) * std::max(sequence_parallel_size, 1);
  return std::lcm(needed, std::max(padding.alignment.value_or(1), 1));
}

std::int32_t PackingOptions::rank_capacity() const {
  return static_cast<std::int32_t>(max_seqlen_per_dp_cp_rank - max_seqlen_per_dp_cp_rank % pack_alignment());
}

std::vector<int> megatron_group_sizes(int ranks) {
  std::vector<int> sizes;
  for (int size = 1; size < ranks && ranks % size == 0; size *= 2) sizes.push_back(size);
  sizes.push_back(ranks);
  return sizes;
}

void check_options(const PackingOptions& options) {
  const auto check_count = check_range<std::int64_t>;
  check_count("--context-parallel-size", options.cp, 1, kMaxRanks);
  check_count("--data-parallel-size", options.dp, 1, kMaxRanks / options.cp);
  check_count("--min-dynamic-context-parallel-size", options.min_dynamic_context_parallel_size, 1,
              options.ranks());
  check_count("--microbatch-group-size-per-virtual-pipeline-stage", options.microbatch_multiple, 1, 4096);
  check_count("the sequence-parallel size", options.sequence_parallel_size, 1, 512);
  // The largest group must hold one padded token, and its offsets are 32 bits wide.
  const int ranks = options.largest_group();
  check_count("--max-seqlen-per-dp-cp-rank", options.max_seqlen_per_dp_cp_rank, options.rank_multiple(),
              kLargestInt32 / ranks);
  check_padding(options);
  check_pipeline(options);
  for (const int size : options.dynamic_group_sizes)
    check_count("each of --dynamic-group-sizes", size, 1, options.ranks());

  const CostModel& cost = options.cost;
  check_range("--attention-break-even", cost.attention_break_even, 1.0, 1e15);
  check_range("--ring-cost-in-node", cost.ring_cost_in_node, 0.0, 1e6);
  check_range("--ring-cost-across-nodes", cost.ring_cost_across_nodes, 0.0, 1e6);
  check_range("--microbatch-overhead", cost.microbatch_overhead, 0.0, 1e10);
  check_count("the ranks in a node", cost.ranks_per_node, 1, kMaxRanks);
}

std::int32_t longest_sample(const PackingOptions& options) {
  check_options(options);
  const int ranks = options.largest_group();
  const std::int64_t multiple = padded_length(1, ranks, options.sequence_parallel_size);
  return static_cast<std::int32_t>(ranks * options.rank_capacity() / multiple * multiple);
}

void packing::check_lengths(std::span<const std::int32_t> lengths, const PackingOptions& options) {
  const std::int32_t longest = longest_sample(options);
  if (std::ssize(lengths) > kLargestInt32) {
    throw Error(
        std::format("cannot pack {} samples at once; the limit is {}", lengths.size(), kLargestInt32));
  }
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    if (lengths[i] < 1) throw Error(std::format("sample {} has {} tokens; leave it out", i, lengths[i]));
    if (lengths[i] <= longest) continue;
    throw Error(
        std::format("sample {} has {} tokens, but {} fits at most {} on {} ranks; shorten it or raise "
                    "--max-seqlen-per-dp-cp-rank",
                    i, lengths[i], name_of(options.scheduler), longest, options.largest_group()));
  }
}

StepPlan plan_step(std::span<const std::int32_t> lengths, const PackingOptions& options) {
  packing::check_lengths(lengths, options);
  if (lengths.empty()) throw Error("there are no samples to plan");
  if (options.scheduler != Scheduler::kDefaultDynamicCp) return packing::plan_static(lengths, options);
  return options.pipeline.stages > 1 ? packing::plan_for_pipeline(lengths, options)
                                     : packing::plan_dynamic(lengths, options);
}

double group_time(const PlanGroup& group, const CostModel& cost) {
  packing::Load load;
  for (const std::int32_t padded : group.padded_lengths) load.add(padded / group.cp_size);
  return packing::GroupSize(group.cp_size, {.cost = cost}).time(load);
}

std::vector<double> packing::microbatch_times(const StepPlan& plan, const CostModel& cost) {
  std::vector<double> times;
  for (const std::vector<PlanGroup>& microbatch : plan.microbatches) {
    double slowest = 0;
    for (const PlanGroup& group : microbatch) slowest = std::max(slowest, group_time(group, cost));
    times.push_back(slowest + cost.microbatch_overhead);
  }
  return times;
}

PlanEstimate& PlanEstimate::operator+=(const PlanEstimate& other) {
  tokens += other.tokens;
  padding_tokens += other.padding_tokens;
  useful_time += other.useful_time;
  step_time += other.step_time;
  bubble_time += other.bubble_time;
  return *this;
}

PlanEstimate estimate(const StepPlan& plan, std::span<const std::int32_t> lengths,
                      const PackingOptions& options) {
  PlanEstimate result;
  for (const std::vector<PlanGroup>& microbatch : plan.microbatches) {
    for (const PlanGroup& group : microbatch) {
      for (const auto [sample, padded] : std::views::zip(group.samples, group.padded_lengths)) {
        const std::int32_t length = lengths[sample];
        result.tokens += length;
        result.padding_tokens += padded - length;
        result.useful_time += options.cost.work(length) / options.ranks();
      }
    }
  }
  const std::vector<double> times = packing::microbatch_times(plan, options.cost);
  result.step_time = std::ranges::fold_left(times, 0.0, std::plus());
  if (options.pipeline.stages > 1) {
    check_options(options);
    const double busy_time = result.step_time;
    result.step_time = packing::PipelineSchedule(times.size(), options).step_time(times);
    result.bubble_time = result.step_time - busy_time;
  }
  return result;
}

std::vector<PipelinePass> simulate_pipeline(const StepPlan& plan, const PackingOptions& options) {
  check_options(options);
  const std::vector<double> times = packing::microbatch_times(plan, options.cost);
  return packing::PipelineSchedule(times.size(), options).timeline(times);
}

}  // namespace dcp
