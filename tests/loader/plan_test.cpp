#include "order/plan.h"
#include "dcp/internal/float_text.h"

#include <gmock/gmock.h>

#include <bit>
#include <random>

#include "cache/megatron_names/python_text.h"
#include "cache/output_file.h"
#include "dcp/dataset_writer.h"
#include "order/numpy_random.h"
#include "samples/gpt/dataset_indices.h"
#include "support/cpp/scratch.h"

namespace dcp::index {
namespace {

using test::FailsWith;
using ::testing::ElementsAre;

DataOptions small_job(std::vector<std::string> data_path) {
  DataOptions options;
  options.data_path = std::move(data_path);
  options.split = "90,10,0";
  options.seq_length = 8;
  options.global_batch_size = 4;
  options.train_samples = 100;
  return options;
}

TEST(Description, HasTheNamesOfBothMegatronVersions) {
  TokenizerOptions tokenizer;
  tokenizer.type = "NullTokenizer";
  tokenizer.vocab_size = 1000;
  const auto stem = [&](MegatronVersion version) {
    DataOptions options = small_job({"d"});
    options.megatron_version = version;
    const Job job(options);
    return describe_dataset(job, job.sets.front(), "d", 100,
                            describe_tokenizer(options, &tokenizer, job.namings().front()))
        .stem;
  };
  EXPECT_EQ(stem(MegatronVersion::k0_19), "5a3bc22653e16e40b360454aabd2e785-GPTDataset-train");
  for (const char* name : {"0.20", "0.20.1", "0.21", "main"})
    EXPECT_EQ(stem(megatron_version_named(name)), "e3701b64b038978e670b7bd181029053-GPTDataset-train");
}

TEST(PythonText, SpellsValuesAsPythonDoes) {
  EXPECT_EQ(json_float_text(1), "1.0");
  EXPECT_EQ(json_float_text(0.0001), "0.0001");
  EXPECT_EQ(json_float_text(0.00001), "1e-05");
  EXPECT_EQ(json_float_text(0.1 + 0.2), "0.30000000000000004");
  EXPECT_EQ(python::json_string("é😀\"\x7f"), R"("\u00e9\ud83d\ude00\"\u007f")");
  EXPECT_EQ(python::str_of({"<a>", "it's", "'\"\n\\"}), R"(['<a>', "it's", '\'"\n\\'])");
}

TEST(Plan, GivesAWeightedBlendMegatronsCounts) {
  const Job job(small_job({"2", "a", "1", "b"}));
  Sources sources;
  for (const char* prefix : {"a", "b"}) sources[prefix].parts[0] = {0, 1, 8};  // One sample an epoch.
  const auto planner = job.kind().make_planner(job, job.sets, sources);
  const SetPlan plan = plan_set(job, job.sets.front(), sources, *planner);
  EXPECT_EQ(plan.samples, 101);
  EXPECT_EQ(plan.datasets[0].samples, 68);
  EXPECT_EQ(plan.datasets[1].samples, 35);
}

TEST(Plan, WidensIndicesWhereMegatronDoes) {
  constexpr std::int64_t kMax = (std::int64_t{1} << 31) - 1;
  EXPECT_EQ(plan_gpt_dataset({0, kMax, kMax}, 8, std::nullopt).sample_index.type, NpyType::kInt32);
  const DatasetPlan two_epochs = plan_gpt_dataset({0, 1 << 30, 1 << 30}, 8, 1 << 27);
  EXPECT_EQ(two_epochs.document_index.rows, kMax + 1);
  EXPECT_EQ(two_epochs.sample_index.type, NpyType::kInt64);

  constexpr std::int64_t kFirstWide = (std::int64_t{1} << 32) - 2;
  EXPECT_EQ(plan_gpt_dataset({0, 9, 8 * kFirstWide}, 8, std::nullopt).shuffle_index.type, NpyType::kUInt32);
  EXPECT_EQ(plan_gpt_dataset({0, 9, 8 * kFirstWide + 1}, 8, std::nullopt).shuffle_index.type,
            NpyType::kInt64);
}

TEST(Plan, WideIndicesHoldTheSameValues) {
  const test::Scratch scratch;
  DatasetWriter writer(scratch / "d", DType::kUInt16);
  for (const int length : {5, 0, 31, 2, 9})
    writer.add_sequence<std::uint16_t>(std::vector<std::uint16_t>(length));
  writer.end_document();
  writer.finish();
  const Job job(small_job({scratch / "d"}));
  const Sources sources = examine_sources(job, job.sets);
  const auto planner = job.kind().make_planner(job, job.sets, sources);
  DatasetPlan plan = plan_set(job, job.sets.front(), sources, *planner).datasets.front();
  const auto build = [&](const std::string& name) {
    OutputFile documents;
    OutputFile samples(File::create(scratch / (name + "0")));
    OutputFile shuffle(File::create(scratch / (name + "1")));
    write_dataset_indices(plan, documents, samples, shuffle);
    samples.finish();
    shuffle.finish();
    std::vector<std::int64_t> values;
    for (const char* number : {"0", "1"}) {
      const NpyArray array(File::open(scratch / (name + number)));
      for (std::uint64_t i = 0; i < array.shape().element_count(); ++i) values.push_back(array.at(i));
    }
    return values;
  };
  const std::vector<std::int64_t> narrow = build("narrow");
  plan.sample_index.type = plan.shuffle_index.type = NpyType::kInt64;
  EXPECT_EQ(build("wide"), narrow);
  EXPECT_GT(narrow.size(), 300);
}

TEST(SplitRule, RoundsAsEachTrainerDoes) {
  const SplitRule megatron("1,1,1", SplitRule::Rounding::kMegatron);
  const SplitRule argonne("1,1,1", SplitRule::Rounding::kArgonne);
  EXPECT_THAT(megatron.range(Split::kValid, 10), ElementsAre(3, 7));
  EXPECT_THAT(argonne.range(Split::kValid, 10), ElementsAre(4, 7));
  EXPECT_THAT(SplitRule("1,1", SplitRule::Rounding::kMegatron).range(Split::kTrain, 5), ElementsAre(0, 2));
}

TEST(SplitRule, RefusesWhatMegatronWouldMisread) {
  for (const char* text : {"0,0,0", "1,1,1,1", "all", "1..2,3", "1,1e-3"}) {
    EXPECT_THAT([&] { SplitRule(text, SplitRule::Rounding::kMegatron); },
                FailsWith<UsageError>("--split", text));
  }
}

TEST(NumpyRandom, ShufflesAsRandomState) {
  std::vector<int> values = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
  NumpyRandom(0).shuffle(std::span(values));
  EXPECT_THAT(values, ElementsAre(2, 8, 4, 9, 1, 6, 7, 3, 0, 5));
}

// Past 2^32 elements NumPy joins two words for each draw.
TEST(NumpyRandom, DrawsAsTheStandardTwisterWouldAcrossBlocksAndMasks) {
  for (const std::uint32_t seed : {0U, 1234U, 0xFFFFFFFFU}) {
    NumpyRandom random(seed);
    std::mt19937 twister(seed);
    for (const std::uint64_t most : {1, 2, 623, 1024, 1025, 5000}) {
      std::vector<std::uint64_t> targets(most - most / 5);
      random.draw_targets(most, targets);
      std::uint64_t bound = most;
      for (const std::uint64_t target : targets) {
        std::uint64_t expected = bound + 1;
        while (expected > bound) expected = twister() & (std::bit_ceil(bound + 1) - 1);
        ASSERT_EQ(target, expected) << seed << " " << most << " " << bound;
        --bound;
      }
    }
  }
}

TEST(NumpyRandom, DrawsAcrossTheStepFrom64To32Bits) {
  std::uint64_t most = (std::uint64_t{1} << 32) + 50;
  std::vector<std::uint64_t> targets(100);
  NumpyRandom(5).draw_targets(most, targets);
  std::mt19937 words(5);
  for (const std::uint64_t target : targets) {
    std::uint64_t expected = 0;
    do {
      expected = words();
      if (most >> 32 != 0) expected = (expected & 1) << 32 | words();
    } while (expected > most);
    EXPECT_EQ(target, expected);
    --most;
  }
}

}  // namespace
}  // namespace dcp::index
