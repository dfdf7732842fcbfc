#include <algorithm>
#include <cmath>
#include <random>
#include <ranges>

#include "dcp/packing.h"
#include "support/cpp/scratch.h"

namespace dcp {
namespace {

// With this cost model and one rank, a micro-batch takes as long as it has tokens.
PackingOptions one_rank_pipeline(int stages, int virtual_stages = 1) {
  return {.max_seqlen_per_dp_cp_rank = 1000,
          .microbatch_multiple = virtual_stages > 1 ? stages : 1,
          .cost = {.attention_break_even = 1e15, .microbatch_overhead = 0},
          .pipeline = {.stages = stages, .virtual_stages = virtual_stages}};
}

StepPlan one_sample_each(const std::vector<std::int32_t>& lengths) {
  StepPlan plan;
  for (int i = 0; i < std::ssize(lengths); ++i) plan.microbatches.push_back({{0, 1, {i}, {lengths[i]}}});
  return plan;
}

double simulated_time(const std::vector<std::int32_t>& lengths, const PackingOptions& options) {
  return estimate(one_sample_each(lengths), lengths, options).step_time;
}

std::vector<std::int32_t> long_tailed_lengths(int seed, int count, int longest) {
  std::mt19937 random(seed);
  std::vector<std::int32_t> lengths(count);
  for (std::int32_t& length : lengths) {
    const int scale = longest >> random() % 8;
    length = 1 + static_cast<int>(random() % scale);
  }
  return lengths;
}

PackingOptions cluster_pipeline(Scheduler scheduler, int virtual_stages = 1) {
  return {.scheduler = scheduler,
          .dp = 2,
          .cp = 4,
          .max_seqlen_per_dp_cp_rank = 8192,
          .microbatch_multiple = virtual_stages > 1 ? 4 : 1,
          .pipeline = {.stages = 4, .virtual_stages = virtual_stages}};
}

PackingOptions without_pipeline(PackingOptions options) {
  options.pipeline = {};
  return options;
}

// These are the formulas of Narayanan et al., "Efficient Large-Scale Language Model Training on GPU
// Clusters".
TEST(PipelineSimulation, EqualMicrobatchesHaveThePublishedBubble) {
  for (const int stages : {1, 2, 3, 8}) {
    for (const int count : {1, 2, 7, 30})
      EXPECT_NEAR(simulated_time(std::vector(count, 90), one_rank_pipeline(stages)),
                  90 * (count + stages - 1), 1e-6);
    for (const int chunks : {2, 3, 5}) {
      for (const int count : {stages, 2 * stages, 5 * stages}) {
        EXPECT_NEAR(simulated_time(std::vector(count, 90), one_rank_pipeline(stages, chunks)),
                    90 * (count + (stages - 1.0) / chunks), 1e-6);
      }
    }
  }
}

// Stage 0:  F0 0-1   F1 1-3   B0 4-6    F2 6-7   B1 10-14   B2 14-16
// Stage 1:  F0 1-2   B0 2-4   F1 4-6    B1 6-10  F2 10-11   B2 11-13
TEST(PipelineSimulation, GivesAWorkedExample) {
  std::vector<std::vector<int>> starts(2);
  for (const PipelinePass& pass : simulate_pipeline(one_sample_each({3, 6, 3}), one_rank_pipeline(2)))
    starts[pass.stage].push_back(static_cast<int>(std::lround(pass.start)));
  EXPECT_EQ(starts, (std::vector<std::vector<int>>{{0, 1, 4, 6, 10, 14}, {1, 2, 4, 6, 10, 11}}));
  const std::vector<std::int32_t> lengths = {3, 6, 3};
  EXPECT_NEAR(estimate(one_sample_each(lengths), lengths, one_rank_pipeline(2)).bubble(), 4.0 / 16, 1e-9);
}

TEST(PipelineSimulation, RefusesWhatMegatronCannotRun) {
  PackingOptions options = one_rank_pipeline(4, 2);
  EXPECT_THAT([&] { simulated_time({1, 1, 1, 1, 1}, options); },
              test::FailsWith("multiple of 4 micro-batches"));
  options.microbatch_multiple = 2;
  EXPECT_THAT([&] { check_options(options); }, test::FailsWith<UsageError>("at least the 4 pipeline stages"));
  EXPECT_THAT([&] { check_options(one_rank_pipeline(0)); }, test::FailsWith<UsageError>("pipeline stages"));
}

TEST(PipelinePlanning, FindsNearlyTheBestOfAllOrders) {
  for (int seed = 0; seed < 6; ++seed) {
    const PackingOptions options = one_rank_pipeline(2 + seed % 2, 1 + seed / 3);
    std::mt19937 random(seed);
    std::vector<std::int32_t> lengths(6);
    for (std::int32_t& length : lengths)
      length = 501 + static_cast<int>(random() % 500);  // No two fit in a pack.
    const double planned = estimate(plan_step(lengths, options), lengths, options).step_time;
    double least = planned + 1;
    std::ranges::sort(lengths);
    do {
      least = std::min(least, simulated_time(lengths, options));
    } while (std::ranges::next_permutation(lengths).found);
    EXPECT_NEAR(planned, least, 0.005 * least) << seed;
  }
}

TEST(PipelinePlanning, HalvesTheBubble) {
  for (const int virtual_stages : {1, 2}) {
    const PackingOptions options = cluster_pipeline(Scheduler::kDefaultDynamicCp, virtual_stages);
    const std::vector<std::int32_t> lengths = long_tailed_lengths(virtual_stages, 200, 16'384);
    const PlanEstimate planned = estimate(plan_step(lengths, options), lengths, options);
    const PlanEstimate ignoring = estimate(plan_step(lengths, without_pipeline(options)), lengths, options);
    EXPECT_LT(planned.bubble(), ignoring.bubble() / 2);
    EXPECT_GT(planned.efficiency(), 1.05 * ignoring.efficiency());
  }
}

TEST(PipelinePlanning, LeavesTheStaticSchedulersInTheirOrder) {
  const std::vector<std::int32_t> lengths = long_tailed_lengths(0, 200, 16'384);
  for (const Scheduler scheduler : {Scheduler::kDpBalanced, Scheduler::kBestFit}) {
    const PackingOptions options = cluster_pipeline(scheduler);
    EXPECT_EQ(plan_step(lengths, options), plan_step(lengths, without_pipeline(options)));
  }
}

TEST(PipelinePlanning, OnlyReordersMicrobatchesThatArePaddedToOneShape) {
  const std::vector<std::int32_t> lengths = long_tailed_lengths(0, 200, 16'384);
  for (const bool pads_to_max : {false, true}) {
    PackingOptions options = cluster_pipeline(Scheduler::kDefaultDynamicCp);
    (pads_to_max ? options.padding.to_max : options.pipeline.has_fixed_shapes) = true;
    EXPECT_TRUE(std::ranges::is_permutation(plan_step(lengths, options).microbatches,
                                            plan_step(lengths, without_pipeline(options)).microbatches));
  }
}

// Each stage plans by itself, and stages built by different compilers must agree.
TEST(PipelinePlanning, GivesOnePlanOnEveryMachine) {
  std::uint64_t hash = 0;
  for (const int virtual_stages : {1, 3}) {
    const StepPlan plan = plan_step(long_tailed_lengths(7, 150, 32'768),
                                    cluster_pipeline(Scheduler::kDefaultDynamicCp, virtual_stages));
    for (const PlanGroup& group : plan.microbatches | std::views::join) {
      for (const std::int32_t sample : group.samples) hash = hash * 1'000'003 + sample + group.first_rank;
    }
  }
  EXPECT_EQ(hash, 12529122267268872823U);
}

}  // namespace
}  // namespace dcp
