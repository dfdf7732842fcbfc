// Plans which ranks work on which samples of a global batch (see docs/packing.md).
//
// Every function here is pure and may run concurrently. A result depends only on the arguments, never on the
// machine, the compiler or the clock, so ranks that plan alone agree. They also fail alike: with UsageError
// for impossible options, and with Error for lengths that cannot be planned.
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

// As --sequence-packing-scheduler spells it.
std::string_view name_of(Scheduler scheduler);
Scheduler scheduler_named(std::string_view name);

// How the ranks of a context-parallel group divide their tokens.
enum class CpLayout {
  kZigzag,      // Each sample is cut into two parts for each rank, which evens out causal attention.
  kContiguous,  // The whole pack or row is cut into one part for each rank.
};

// Megatron's padding of a whole pack, with one dummy sequence at its end.
struct PackPadding {
  std::optional<std::int32_t> alignment = {};  // --pad-packed-seq-alignment N
  bool to_max = false;                         // --pad-packed-seq-alignment max
  bool mxfp8 = false;
  std::optional<std::int32_t> max_sequences = {};  // --cuda-graph-thd-max-packed-sequences, with the dummy.

  bool adds_dummy() const { return alignment || to_max || mxfp8; }
};

struct PackingOptions {
  Scheduler scheduler = Scheduler::kDefaultDynamicCp;
  int dp = 1;
  int cp = 1;
  std::int32_t max_seqlen_per_dp_cp_rank = 0;  // One rank's padded tokens in one micro-batch.
  int min_dynamic_context_parallel_size = 1;
  int microbatch_multiple = 1;     // With virtual pipeline stages, the micro-batch group size of a stage.
  int sequence_parallel_size = 1;  // The tensor-parallel size under sequence parallelism: it widens padding.
  CostModel cost = {};
  PackPadding padding = {};
  CpLayout cp_layout = CpLayout::kZigzag;
  // If not empty, the dynamic planner uses only groups of these sizes, and the group of all ranks.
  std::vector<int> dynamic_group_sizes = {};

  int ranks() const { return dp * cp; }
  int largest_group() const { return scheduler == Scheduler::kDefaultDynamicCp ? ranks() : cp; }
  // A rank's share of the largest group's pack is a multiple of this.
  std::int64_t rank_multiple() const;
  // The dummy sequence brings a rank's share of each pack to a multiple of this. It is 1 without a dummy.
  std::int64_t pack_alignment() const;
  // What the planners may fill: `max_seqlen_per_dp_cp_rank`, rounded down to the pack alignment.
  std::int32_t rank_capacity() const;
};

// The sizes of the dynamic groups that Megatron makes of so many ranks: 1, 2, 4 and 12 of twelve.
std::vector<int> megatron_group_sizes(int ranks);

// Consecutive ranks that share one pack. A rank's number here is dp_rank * cp + cp_rank.
struct PlanGroup {
  int first_rank = 0;                        // A multiple of cp_size.
  int cp_size = 1;                           // The batch's local_cp_size.
  std::vector<std::int32_t> samples;         // Positions in the lengths, in the pack's order. Never empty.
  std::vector<std::int32_t> padded_lengths;  // One for each sample.

  bool operator==(const PlanGroup&) const = default;
};

struct StepPlan {
  // Each micro-batch's groups are in rank order and cover every rank.
  std::vector<std::vector<PlanGroup>> microbatches;

  const PlanGroup& group_of(std::size_t microbatch, int rank) const;
  bool operator==(const StepPlan&) const = default;
};

// Throws what plan_step() would throw for these options, whatever the lengths.
void check_options(const PackingOptions& options);
// The longest sample that plan_step() accepts.
std::int32_t longest_sample(const PackingOptions& options);
// A sample's length in a group of `cp_size` ranks, which cut it into two equal pieces each.
std::int64_t padded_length(std::int64_t length, int cp_size, int sequence_parallel_size = 1);

// Places each sample of one global batch once. Lengths count input tokens, and are at least 1. To get
// Megatron's dp_balanced plan, list data-parallel rank 0's samples first, then rank 1's, and so on.
StepPlan plan_step(std::span<const std::int32_t> lengths, const PackingOptions& options);

// What the cost model expects of a plan, in its unit of time.
struct PlanEstimate {
  std::int64_t tokens = 0;
  std::int64_t padding_tokens = 0;
  double useful_time = 0;  // The unpadded work, spread evenly over the ranks.
  double step_time = 0;

  double efficiency() const { return useful_time / step_time; }
  PlanEstimate& operator+=(const PlanEstimate& other);
};

PlanEstimate estimate(const StepPlan& plan, std::span<const std::int32_t> lengths,
                      const PackingOptions& options);
double group_time(const PlanGroup& group, const CostModel& cost);

// Pack p holds samples[bounds[p]] up to samples[bounds[p + 1]], longest first. Both are flat, to be stored.
struct Packs {
  std::vector<std::uint32_t> bounds = {0};
  std::vector<std::uint32_t> samples;

  std::size_t size() const { return bounds.size() - 1; }
  std::span<const std::uint32_t> operator[](std::size_t pack) const {
    return std::span(samples).subspan(bounds[pack], bounds[pack + 1] - bounds[pack]);
  }
};

// Best-fit-decreasing over a whole dataset, into packs for the static context-parallel group. Packs come in
// the order of their longest samples, so shuffle them before training. `options.scheduler` is not read.
Packs best_fit(std::span<const std::int32_t> lengths, const PackingOptions& options);

}  // namespace dcp
