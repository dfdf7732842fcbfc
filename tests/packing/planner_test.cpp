#include <bit>
#include <cmath>
#include <future>
#include <random>
#include <ranges>

#include "dcp/packing.h"
#include "support/cpp/scratch.h"

namespace dcp {
namespace {

using test::FailsWith;
using ::testing::ElementsAre;
using Lengths = std::vector<std::int32_t>;

PackingOptions options_for(Scheduler scheduler, int dp, int cp, int capacity) {
  return {.scheduler = scheduler, .dp = dp, .cp = cp, .max_seqlen_per_dp_cp_rank = capacity};
}
PackingOptions dynamic(int dp, int cp, int capacity) {
  return options_for(Scheduler::kDefaultDynamicCp, dp, cp, capacity);
}

// Many short samples and a few long ones, from integers alone so that every machine gets the same.
Lengths skewed_lengths(std::mt19937& random, int count, int longest) {
  Lengths lengths(count);
  for (std::int32_t& length : lengths) {
    const int scale = std::max(1, longest >> random() % 8);
    length = 1 + static_cast<int>(random() % scale);
  }
  return lengths;
}

bool megatron_has_group(int size, const PackingOptions& options) {
  if (options.scheduler != Scheduler::kDefaultDynamicCp) return size == options.cp;
  const bool is_power = std::has_single_bit(static_cast<unsigned>(size)) && 2 * size <= options.ranks();
  return size >= options.min_dynamic_context_parallel_size &&
         (is_power || size == options.cp || size == options.ranks());
}

void expect_valid(const StepPlan& plan, const Lengths& lengths, const PackingOptions& options) {
  ASSERT_EQ(plan.microbatches.size() % options.microbatch_multiple, 0);
  std::vector<int> uses(lengths.size());
  for (std::size_t number = 0; number < plan.microbatches.size(); ++number) {
    int rank = 0;
    for (const PlanGroup& group : plan.microbatches[number]) {
      ASSERT_EQ(group.first_rank, rank);
      ASSERT_TRUE(megatron_has_group(group.cp_size, options)) << group.cp_size;
      ASSERT_EQ(rank % group.cp_size, 0);
      ASSERT_FALSE(group.samples.empty());
      ASSERT_EQ(group.samples.size(), group.padded_lengths.size());
      const int multiple = (group.cp_size == 1 ? 1 : 2 * group.cp_size) * options.sequence_parallel_size;
      std::int64_t tokens = 0;
      for (std::size_t i = 0; i < group.samples.size(); ++i) {
        ++uses.at(group.samples[i]);
        const std::int64_t length = lengths[group.samples[i]];
        ASSERT_EQ(group.padded_lengths[i], (length + multiple - 1) / multiple * multiple);
        tokens += group.padded_lengths[i];
      }
      ASSERT_LE(tokens, std::int64_t{group.cp_size} * options.max_seqlen_per_dp_cp_rank);
      ASSERT_EQ(&plan.group_of(number, rank), &group);
      rank += group.cp_size;
      ASSERT_EQ(&plan.group_of(number, rank - 1), &group);
    }
    ASSERT_EQ(rank, options.ranks());
  }
  ASSERT_THAT(uses, ::testing::Each(1));
}

StepPlan checked_plan(const Lengths& lengths, const PackingOptions& options) {
  StepPlan plan = plan_step(lengths, options);
  expect_valid(plan, lengths, options);
  return plan;
}

std::vector<Lengths> packs_of(const StepPlan& plan) {
  std::vector<Lengths> packs;
  for (const auto& groups : plan.microbatches) {
    for (const PlanGroup& group : groups) packs.push_back(group.samples);
  }
  return packs;
}

class EveryScheduler : public ::testing::TestWithParam<Scheduler> {};
INSTANTIATE_TEST_SUITE_P(Packing, EveryScheduler, ::testing::ValuesIn(kSchedulers),
                         [](const auto& test) { return std::string(name_of(test.param)); });

TEST_P(EveryScheduler, KeepsTheContractOnRandomJobs) {
  int planned = 0;
  for (int seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto pick = [&](std::initializer_list<int> values) {
      return values.begin()[random() % values.size()];
    };
    PackingOptions options = options_for(GetParam(), 1, 1, 1);
    options.dp = pick({1, 2, 3, 4, 5, 7, 8});
    options.cp = pick({1, 2, 3, 4, 6, 8, 16});
    options.sequence_parallel_size = pick({1, 1, 1, 2, 4});
    options.max_seqlen_per_dp_cp_rank = pick({8, 9, 31, 256, 1000, 8192, 100'000});
    options.microbatch_multiple = pick({1, 1, 2, 3, 8});
    options.min_dynamic_context_parallel_size = std::min(options.ranks(), pick({1, 1, 1, 2, 3, 4, 8}));
    options.cost.microbatch_overhead = pick({0, 64, 64, 100'000});
    const int count = pick({1, 3, 20, 100, 300});
    const Lengths lengths = skewed_lengths(random, count, longest_sample(options));
    if (seed % 3 == 0) options.pipeline.stages = pick({2, 3, 8});
    if (options.microbatch_multiple >= options.pipeline.stages)
      options.pipeline.virtual_stages = pick({1, 2, 3});
    try {
      checked_plan(lengths, options);
      ++planned;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), ::testing::HasSubstr("--global-batch-size"));
      // A refusal is right only if no multiple lies between the fewest packs and one pack for each sample.
      PackingOptions fewest = options;
      fewest.pipeline = {};
      if (GetParam() == Scheduler::kDefaultDynamicCp) {
        fewest.scheduler = Scheduler::kBestFit;
        fewest.cp = options.ranks();
      }
      const int multiple = options.ranks() / fewest.cp * options.microbatch_multiple;
      fewest.dp = fewest.microbatch_multiple = fewest.min_dynamic_context_parallel_size = 1;
      EXPECT_GT(plan_step(lengths, fewest).microbatches.size(), count / multiple * multiple);
    }
  }
  EXPECT_GT(planned, 200);
}

TEST_P(EveryScheduler, CountsPaddingAgainstTheCapacity) {
  for (const int cp : {2, 4, 8}) {
    for (const int capacity : {6, 7, 8, 16})
      checked_plan({1, 7, 8, 9}, options_for(GetParam(), 1, cp, capacity));
  }
  PackingOptions options = options_for(GetParam(), 1, 4, 176);
  EXPECT_THAT(checked_plan({698}, options).group_of(0, 3).padded_lengths, ElementsAre(704));
  options.max_seqlen_per_dp_cp_rank = 175;
  EXPECT_THAT([&] { plan_step(Lengths{5, 698}, options); }, FailsWith("sample 1 has 698", "at most 696"));
}

TEST_P(EveryScheduler, LeavesRoomToAlignEachPack) {
  PackingOptions options = options_for(GetParam(), 1, 1, 100);
  EXPECT_EQ(plan_step(Lengths{50, 47}, options).microbatches.size(), 1);
  options.padding.alignment = 16;
  EXPECT_EQ(longest_sample(options), 96);
  EXPECT_EQ(plan_step(Lengths{50, 47}, options).microbatches.size(), 2);
  options.sequence_parallel_size = 3;
  EXPECT_EQ(options.pack_alignment(), 48);

  const auto check = [&] { check_options(options); };
  options.sequence_parallel_size = 4;
  options.padding = {.mxfp8 = true};
  EXPECT_THAT(check, FailsWith<UsageError>("mxfp8", "at least", "128"));
  options.padding = {.to_max = true};
  EXPECT_THAT(check, FailsWith<UsageError>("multiple of 8", "not 100"));
  options.padding = {.alignment = 0};
  EXPECT_THAT(check, FailsWith<UsageError>("--pad-packed-seq-alignment must be from 1"));
  options.padding = {.alignment = 2, .max_sequences = 1};
  EXPECT_THAT(check, FailsWith<UsageError>("--cuda-graph-thd-max-packed-sequences must be from 2"));
}

TEST_P(EveryScheduler, TakesTheLargestOffsetsThatFitIn32Bits) {
  const PackingOptions options = options_for(GetParam(), 1, 2, (1 << 30) - 1);
  checked_plan({longest_sample(options), 1, 1 << 30}, options);
}

TEST_P(EveryScheduler, RefusesBadInput) {
  const PackingOptions good = options_for(GetParam(), 2, 2, 8);
  EXPECT_THAT([&] { plan_step({}, good); }, FailsWith("no samples"));
  EXPECT_THAT([&] { plan_step(Lengths{4, 0}, good); }, FailsWith("sample 1 has 0 tokens"));
  const auto refuses = [&](auto change, const char* flag) {
    PackingOptions options = good;
    change(options);
    EXPECT_THAT([&] { plan_step(Lengths{1, 1}, options); }, FailsWith<UsageError>(flag));
  };
  refuses([](PackingOptions& o) { o.dp = 0; }, "--data-parallel-size");
  refuses([](PackingOptions& o) { o.dp = o.cp = 1 << 16; }, "--data-parallel-size");
  refuses([](PackingOptions& o) { o.max_seqlen_per_dp_cp_rank = 1; }, "--max-seqlen-per-dp-cp-rank");
  refuses([](PackingOptions& o) { o.max_seqlen_per_dp_cp_rank = 1 << 30; }, "--max-seqlen-per-dp-cp-rank");
  refuses([](PackingOptions& o) { o.min_dynamic_context_parallel_size = 5; }, "--min-dynamic");
  refuses([](PackingOptions& o) { o.microbatch_multiple = 0; }, "--microbatch-group-size");
  refuses([](PackingOptions& o) { o.cost.ring_cost_in_node = std::nan(""); }, "--ring-cost-in-node");
}

TEST(DpBalanced, PacksInOrderAndSplitsFromTheEnd) {
  const PackingOptions options = options_for(Scheduler::kDpBalanced, 2, 1, 8);
  EXPECT_EQ(packs_of(checked_plan({6, 4, 4, 4, 2, 2}, options)),
            (std::vector<Lengths>{{0}, {1, 2}, {3, 4}, {5}}));
  EXPECT_EQ(packs_of(checked_plan({4, 4}, options)), (std::vector<Lengths>{{0}, {1}}));
  EXPECT_THAT([&] { plan_step(Lengths{8, 8, 8}, options); }, FailsWith("needs 4 packs", "only 3 samples"));
  EXPECT_THAT([&] { plan_step(Lengths{9, 1}, options); }, FailsWith("sample 0 has 9 tokens"));
}

TEST(DynamicCp, PlansWhatMegatronCannot) {
  checked_plan({4000, 4000}, dynamic(5, 2, 1024));
  checked_plan({5000}, dynamic(3, 2, 1024));
  checked_plan({24, 2}, dynamic(3, 2, 8));
}

TEST(DynamicCp, OccupiesEveryRankWithFewerSamplesThanRanks) {
  std::mt19937 random(1);
  for (const int ranks : {6, 10, 12, 24}) {
    const PackingOptions options = dynamic(ranks / 2, 2, 512);
    for (int count = 1; count < ranks; ++count) {
      checked_plan(skewed_lengths(random, count, longest_sample(options)), options);
      checked_plan(Lengths(count, 1), options);
    }
  }
}

TEST(DynamicCp, ReachesThePipelineMultipleFromAboveOrBelow) {
  PackingOptions options = dynamic(2, 2, 1024);
  options.microbatch_multiple = 4;
  EXPECT_EQ(checked_plan({9, 9, 9, 9}, options).microbatches.size(), 4);
  options.cost.microbatch_overhead = 0;
  EXPECT_EQ(checked_plan({4096, 4096, 4096, 2000, 1100}, options).microbatches.size(), 4);
  EXPECT_THAT([&] { plan_step(Lengths(5, 4096), options); }, FailsWith("5 samples", "multiple of 4"));
}

TEST(DynamicCp, UsesAStaticGroupThatIsNoPowerOfTwo) {
  const StepPlan plan = checked_plan({3000, 3000}, dynamic(2, 3, 1024));
  ASSERT_EQ(plan.microbatches.size(), 1);
  EXPECT_EQ(plan.group_of(0, 5).cp_size, 3);
}

TEST(DynamicCp, KeepsToTheGivenGroupSizes) {
  EXPECT_THAT(megatron_group_sizes(12), ElementsAre(1, 2, 4, 12));
  std::mt19937 random(5);
  for (int ranks = 1; ranks <= 24; ++ranks) {
    const int cp = ranks % 3 == 0 ? 3 : 1;
    PackingOptions options = dynamic(ranks / cp, cp, 512);
    const Lengths lengths = skewed_lengths(random, 60, longest_sample(options));
    for (const std::vector<int>& sizes :
         {megatron_group_sizes(ranks), {1, ranks}, {std::min(4, ranks), ranks}}) {
      options.dynamic_group_sizes = sizes;
      const StepPlan plan = plan_step(lengths, options);
      expect_valid(plan, lengths, options);
      for (const PlanGroup& group : plan.microbatches | std::views::join)
        ASSERT_THAT(sizes, ::testing::Contains(group.cp_size));
    }
  }
}

TEST(DynamicCp, FollowsTheCostModel) {
  PackingOptions options = dynamic(2, 1, 8192);
  options.cost.ring_cost_in_node = 0;
  EXPECT_EQ(checked_plan({8000, 4000}, options).group_of(0, 0).cp_size, 2);
  options.cost.ring_cost_in_node = 5;
  EXPECT_EQ(checked_plan({8000, 4000}, options).group_of(0, 0).cp_size, 1);
}

TEST(DynamicCp, BeatsTheStaticSchedulersAtAnyMultiple) {
  for (const int multiple : {1, 4, 16}) {
    std::mt19937 random(multiple);
    const Lengths lengths = skewed_lengths(random, 600, 65'536);
    const auto efficiency = [&](Scheduler scheduler) {
      PackingOptions options = options_for(scheduler, 4, 8, 8192);
      options.microbatch_multiple = multiple;
      return estimate(checked_plan(lengths, options), lengths, options).efficiency();
    };
    EXPECT_GT(efficiency(Scheduler::kDefaultDynamicCp),
              std::max({0.96, efficiency(Scheduler::kDpBalanced), efficiency(Scheduler::kBestFit)}));
  }
}

TEST(DynamicCp, PlansAVeryLongStep) {
  std::mt19937 random(2);
  const Lengths lengths = skewed_lengths(random, 20'000, 8192);
  const PackingOptions options = dynamic(2, 2, 4096);
  EXPECT_GT(estimate(checked_plan(lengths, options), lengths, options).efficiency(), 0.96);
}

// Ranks built by different compilers must agree. Only a change to the planner itself may change this digest.
TEST(DynamicCp, GivesOnePlanOnEveryMachineAndThread) {
  const auto digest = [] {
    std::mt19937 random(3);
    std::uint64_t hash = 0;
    for (const PackingOptions& options : {dynamic(3, 8, 4096), dynamic(4, 16, 8192), dynamic(5, 6, 999)}) {
      const Lengths lengths = skewed_lengths(random, 500, options.cp * options.max_seqlen_per_dp_cp_rank);
      for (const Lengths& pack : packs_of(plan_step(lengths, options))) {
        for (const std::int32_t sample : pack) hash = hash * 1'000'003 + sample + pack.size();
      }
    }
    return hash;
  };
  auto concurrent = std::async(std::launch::async, digest);
  constexpr std::uint64_t kExpected = 12237261161193382166U;
  EXPECT_EQ(digest(), kExpected);
  EXPECT_EQ(concurrent.get(), kExpected);
}

TEST(BestFit, LeavesTheSameRoomAsThePlainAlgorithm) {
  for (int seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const PackingOptions options = options_for(Scheduler::kBestFit, 1, 1 + seed % 3, 2 << (seed % 24));
    const std::int64_t capacity = options.cp * options.max_seqlen_per_dp_cp_rank;
    const Lengths lengths = skewed_lengths(random, 500, longest_sample(options));
    Lengths sorted = lengths;
    std::ranges::sort(sorted, std::greater());
    std::multiset<std::int64_t> expected;
    for (const std::int32_t length : sorted) {
      const std::int64_t padded = padded_length(length, options.cp);
      const auto fullest = expected.lower_bound(padded);
      expected.insert((fullest == expected.end() ? capacity : expected.extract(fullest).value()) - padded);
    }

    const Packs packs = best_fit(lengths, options);
    std::multiset<std::int64_t> rooms;
    for (std::size_t pack = 0; pack < packs.size(); ++pack) {
      std::int64_t room = capacity;
      for (const std::uint32_t sample : packs[pack]) room -= padded_length(lengths[sample], options.cp);
      rooms.insert(room);
    }
    EXPECT_EQ(rooms, expected);
    EXPECT_EQ(std::set(packs.samples.begin(), packs.samples.end()).size(), lengths.size());
  }
  EXPECT_EQ(best_fit({}, dynamic(1, 1, 8)).size(), 0);
}

TEST(Estimate, AddsTheSlowestGroupOfEachMicrobatch) {
  PackingOptions options = options_for(Scheduler::kDpBalanced, 2, 2, 50);
  options.cost = {.attention_break_even = 100, .ring_cost_in_node = 0.5, .microbatch_overhead = 10};
  const Lengths lengths = {100, 18};
  const StepPlan plan = plan_step(lengths, options);
  EXPECT_DOUBLE_EQ(group_time(plan.group_of(0, 2), options.cost), (20 + 20 * 0.5) / 2);
  const PlanEstimate expected = estimate(plan, lengths, options);
  EXPECT_DOUBLE_EQ(expected.step_time, (100 + 100) / 2.0 + 10);
  EXPECT_DOUBLE_EQ(expected.useful_time, (200 + 18 + 3.24) / 4);
  EXPECT_EQ(expected.tokens, 118);
  EXPECT_EQ(expected.padding_tokens, 2);
  EXPECT_THAT([&] { plan.group_of(0, 4); }, FailsWith<UsageError>("no rank 4"));
}

}  // namespace
}  // namespace dcp
