// Plans which ranks work on which samples of a global batch (see docs/guides/packing.md).
//
// A result depends only on the arguments, never on the machine, the compiler or the clock. Ranks that plan
// separately therefore get the same plan or the same error. Impossible options throw UsageError, and lengths
// that cannot be planned throw Error.
//
// Thread safety: every function is pure, and may run concurrently.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "dcp/cost_model.h"

namespace dcp {

enum class Scheduler { kDpBalanced, kBestFit, kDefaultDynamicCp };
inline constexpr std::array kSchedulers = {Scheduler::kDpBalanced, Scheduler::kBestFit,
                                           Scheduler::kDefaultDynamicCp};

// These functions use the names that --sequence-packing-scheduler takes.
std::string_view name_of(Scheduler scheduler);
Scheduler scheduler_named(std::string_view name);

// How the ranks of a context-parallel group divide their tokens.
enum class CpLayout {
  kZigzag,      // Each sample is cut into two parts for each rank, which evens out causal attention.
  kContiguous,  // The whole pack or row is cut into one part for each rank.
};

// Megatron's options for padding a whole pack, which add one dummy sequence at its end.
struct PackPadding {
  std::optional<std::int32_t> alignment = {};  // --pad-packed-seq-alignment N
  bool to_max = false;                         // --pad-packed-seq-alignment max
  bool mxfp8 = false;
  // This is --cuda-graph-thd-max-packed-sequences. It counts the dummy sequence.
  std::optional<std::int32_t> max_sequences = {};

  bool adds_dummy() const { return alignment || to_max || mxfp8; }
};

// The pipeline that runs a step's micro-batches, on Megatron's 1F1B or interleaved schedule.
struct PipelineOptions {
  int stages = 1;
  // The chunks of the model that each stage holds. With more than one, the schedule is interleaved, and takes
  // the micro-batches in groups of `PackingOptions::microbatch_multiple`.
  int virtual_stages = 1;
  // Every micro-batch is padded to one shape, so the planner gains nothing by making them smaller.
  bool has_fixed_shapes = false;
};

struct PackingOptions {
  Scheduler scheduler = Scheduler::kDefaultDynamicCp;
  int dp = 1;
  int cp = 1;
  // The most tokens, including padding, that a rank holds in one micro-batch.
  std::int32_t max_seqlen_per_dp_cp_rank = 0;
  int min_dynamic_context_parallel_size = 1;
  // A step's number of micro-batches is a multiple of this, as virtual pipeline stages require.
  int microbatch_multiple = 1;
  // With sequence parallelism, this is the tensor-parallel size. It multiplies the padding multiple.
  int sequence_parallel_size = 1;
  CostModel cost = {};
  PackPadding padding = {};
  CpLayout cp_layout = CpLayout::kZigzag;
  // If not empty, the dynamic planner uses only groups of these sizes, and the group of all ranks.
  std::vector<int> dynamic_group_sizes = {};
  // The dynamic planner sizes and orders its micro-batches for this pipeline. The static schedulers keep
  // their order.
  PipelineOptions pipeline = {};

  int ranks() const { return dp * cp; }
  int largest_group() const { return scheduler == Scheduler::kDefaultDynamicCp ? ranks() : cp; }
  // In a pack of the largest group, each rank's number of tokens is a multiple of this value.
  std::int64_t rank_multiple() const;
  // The dummy sequence pads each rank's number of tokens to a multiple of this value. It is 1 if there is no
  // dummy.
  std::int64_t pack_alignment() const;
  // Returns the tokens that a scheduler may put on a rank: `max_seqlen_per_dp_cp_rank`, rounded down to the
  // pack alignment.
  std::int32_t rank_capacity() const;
};

// Returns the sizes of the dynamic process groups that Megatron creates. For 12 ranks, they are 1, 2, 4 and
// 12.
std::vector<int> megatron_group_sizes(int ranks);

// Consecutive ranks that share one pack. A rank's number here is dp_rank * cp + cp_rank.
struct PlanGroup {
  int first_rank = 0;  // A multiple of cp_size.
  int cp_size = 1;     // The batch's local_cp_size.
  // Indices into the step's lengths, in pack order. It is never empty.
  std::vector<std::int32_t> samples;
  std::vector<std::int32_t> padded_lengths;  // One for each sample.

  bool operator==(const PlanGroup&) const = default;
};

struct StepPlan {
  // Each micro-batch's groups are in rank order and cover every rank.
  std::vector<std::vector<PlanGroup>> microbatches;

  const PlanGroup& group_of(std::size_t microbatch, int rank) const;
  bool operator==(const StepPlan&) const = default;
};

// Throws if plan_step() would refuse these options for any lengths.
void check_options(const PackingOptions& options);
// Returns the length of the longest sample that plan_step() accepts.
std::int32_t longest_sample(const PackingOptions& options);
// Returns a sample's length after padding for a group of `cp_size` ranks, each of which takes two equal
// pieces. For example, 698 tokens on 4 ranks are padded to 704.
std::int64_t padded_length(std::int64_t length, int cp_size, int sequence_parallel_size = 1);

// Places each sample of one global batch once. Lengths count input tokens, and are at least 1. To get
// Megatron's dp_balanced plan, list data-parallel rank 0's samples first, then rank 1's, and so on.
StepPlan plan_step(std::span<const std::int32_t> lengths, const PackingOptions& options);

// The form in which Megatron's schedulers give a plan: `samples[microbatch][rank]` lists that rank's samples.
using SamplesByRank = std::vector<std::vector<std::vector<std::int32_t>>>;

// Reads another scheduler's plan. Consecutive ranks with the same samples become a group. Throws Error unless
// every rank has work and each sample is placed once. It does not check capacities or group sizes.
StepPlan plan_from_ranks(const SamplesByRank& samples, std::span<const std::int32_t> lengths,
                         const PackingOptions& options);

// The cost model's estimate for a plan, in the cost model's unit of time.
struct PlanEstimate {
  std::int64_t tokens = 0;
  std::int64_t padding_tokens = 0;
  double useful_time = 0;  // The unpadded work, spread evenly over the ranks.
  double step_time = 0;
  double bubble_time = 0;  // The part of `step_time` in which a pipeline stage waits for the others.

  double efficiency() const { return useful_time / step_time; }
  double bubble() const { return bubble_time / step_time; }
  PlanEstimate& operator+=(const PlanEstimate& other);
};

PlanEstimate estimate(const StepPlan& plan, std::span<const std::int32_t> lengths,
                      const PackingOptions& options);
double group_time(const PlanGroup& group, const CostModel& cost);

// One micro-batch's forward or backward pass through one chunk of the model.
struct PipelinePass {
  int stage = 0;
  int virtual_stage = 0;
  int microbatch = 0;
  bool is_backward = false;
  double start = 0;
  double end = 0;
};

// Simulates a step on `options.pipeline`. A pass comes after every pass that it waits for.
std::vector<PipelinePass> simulate_pipeline(const StepPlan& plan, const PackingOptions& options);

// Pack p holds samples[bounds[p]] up to samples[bounds[p + 1]], longest first. The arrays are flat so that
// they can be stored in the cache.
struct Packs {
  std::vector<std::uint32_t> bounds = {0};
  std::vector<std::uint32_t> samples;

  std::size_t size() const { return bounds.size() - 1; }
  std::span<const std::uint32_t> operator[](std::size_t pack) const {
    return std::span(samples).subspan(bounds[pack], bounds[pack + 1] - bounds[pack]);
  }
};

// Packs a whole dataset by best-fit-decreasing, for the fixed context-parallel group. The packs are sorted by
// their longest samples, so shuffle them before training. `options.scheduler` is ignored.
Packs best_fit(std::span<const std::int32_t> lengths, const PackingOptions& options);

}  // namespace dcp
