#include "dcp/loader.h"

#include <atomic>
#include <numeric>
#include <random>
#include <thread>

#include "dcp/dataset_writer.h"
#include "dcp/index_cache.h"
#include "loader/batch/prefetcher.h"
#include "tests/support/scratch.h"

namespace dcp {
namespace {

using test::FailsWith;
using Values = std::vector<std::int64_t>;

// Each document counts up from a multiple of 100.
void write_dataset(const std::string& prefix, unsigned seed) {
  std::mt19937 random(seed);
  DatasetWriter writer(prefix, DType::kUInt16);
  for (int document = 0; document < 300; ++document) {
    std::vector<std::uint16_t> tokens(random() % 60);
    std::iota(tokens.begin(), tokens.end(), document * 100);
    writer.add_sequence<std::uint16_t>(tokens);
    writer.end_document();
  }
  writer.finish();
}

void append(Values& values, const Batch& batch) {
  for (std::size_t i = 0; i < batch.tokens.size(); ++i) {
    values.insert(values.end(),
                  {batch.tokens[i], batch.labels[i], batch.position_ids[i], batch.loss_mask[i] != 0});
  }
}

Values read_all(const LoaderOptions& options) {
  Values values;
  Loader loader(options);
  while (const std::optional<Batch> batch = loader.next_batch()) append(values, *batch);
  return values;
}

class LoaderTest : public ::testing::Test {
 protected:
  LoaderTest() {
    write_dataset(scratch_ / "a", 1);
    write_dataset(scratch_ / "b", 2);
    options_.data.data_path = {"3", scratch_ / "a", "1", scratch_ / "b"};
    options_.data.data_cache_path = scratch_ / "cache";
    options_.data.split = "1";
    options_.data.seq_length = 24;
    options_.data.global_batch_size = 16;
    options_.data.train_iters = 30;
    options_.micro_batch_size = 2;
  }

  test::Scratch scratch_;
  LoaderOptions options_;
};

TEST_F(LoaderTest, GivesTheSameBatchesForAnyThreadsDepthAndAccess) {
  options_.num_workers = 0;
  const Values expected = read_all(options_);
  ASSERT_EQ(expected.size(), 30 * 16 * 24 * 4);
  for (const int workers : {1, 2, 7}) {
    for (const int depth : {0, 1, 3}) {
      options_.num_workers = workers;
      options_.prefetch_batches = depth;
      options_.mmap_bin_files = depth != 1;
      EXPECT_EQ(read_all(options_), expected);
    }
  }
}

TEST_F(LoaderTest, ResumesToTheSameGlobalBatchesOnAnotherGrid) {
  const Values whole = read_all(options_);
  Loader first(options_);
  for (int step = 0; step < 7; ++step) EXPECT_EQ(first.next_step().size(), 8);
  first.next_batch();  // Half a step does not count.
  options_.consumed_samples = first.consumed_samples();
  options_.grid.dp = 4;
  options_.micro_batch_size = 1;
  std::vector<Loader> ranks;
  for (options_.rank = 0; options_.rank < 4; ++options_.rank) ranks.emplace_back(options_);

  Values resumed;
  for (int microbatch = 0; microbatch < 23 * 4; ++microbatch) {
    for (Loader& rank : ranks) {
      const Batch batch = rank.next_batch().value_or(Batch{});
      EXPECT_EQ(batch.step, 7 + microbatch / 4);
      append(resumed, batch);
    }
  }
  EXPECT_EQ(resumed, Values(whole.begin() + 7 * 16 * 24 * 4, whole.end()));
  EXPECT_TRUE(ranks.front().next_step().empty());
}

TEST_F(LoaderTest, BatchesOutliveTheLoader) {
  std::vector<Batch> kept;
  {
    Loader loader(options_);
    while (std::optional<Batch> batch = loader.next_batch()) kept.push_back(*batch);
  }
  Values values;
  for (const Batch& batch : kept) {
    append(values, batch);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(batch.loss_mask.data()) % 64, 0);
  }
  EXPECT_EQ(values, read_all(options_));
}

TEST_F(LoaderTest, ThreadsThatStartTogetherBuildOnce) {
  std::atomic<std::int64_t> built = 0;
  {
    std::vector<std::jthread> builders(6);
    for (std::jthread& builder : builders)
      builder = std::jthread([&] { built += prepare_cache(options_.data).built; });
  }
  EXPECT_EQ(built, 3);
}

TEST_F(LoaderTest, RefusesDataThatChangesUnderARunningJob) {
  options_.num_workers = 0;
  Loader loader(options_);
  write_dataset(scratch_ / "b", 3);
  EXPECT_THAT([&] { loader.next_step(); }, FailsWith(scratch_ / "b", "changed while the job was reading"));
}

TEST_F(LoaderTest, SkipsNothingAfterAPassingError) {
  const Values expected = read_all(options_);
  options_.num_workers = 0;
  options_.micro_batch_size = 1;
  Loader loader(options_);
  std::filesystem::rename(scratch_ / "b.bin", scratch_ / "away");
  EXPECT_THAT([&] { loader.next_step(); }, FailsWith("b.bin"));
  std::filesystem::rename(scratch_ / "away", scratch_ / "b.bin");
  Values values;
  for (auto step = loader.next_step(); !step.empty(); step = loader.next_step()) {
    for (const Batch& batch : step) append(values, batch);
  }
  EXPECT_EQ(values, expected);
}

TEST_F(LoaderTest, RebuildsACacheThatIsDeletedUnderARunningJob) {
  const Values expected = read_all(options_);
  const BatchReader reader(options_);
  std::filesystem::remove_all(scratch_ / "cache");
  Values values;
  for (std::int64_t number = 0; number < reader.size(); ++number) append(values, reader.read(number));
  EXPECT_EQ(values, expected);
  EXPECT_THAT([&] { reader.read(reader.size()); }, FailsWith<UsageError>("no batch 240"));
}

TEST(Prefetcher, ThrowsInTurnAndStaysWithinItsDepth) {
  std::atomic<std::int64_t> furthest = 0;
  std::atomic<int> failures = 2;
  const auto read = [&](std::int64_t number) {
    for (std::int64_t seen = furthest; seen < number && !furthest.compare_exchange_weak(seen, number);)
      continue;
    if (number == 50 && failures-- > 0) throw Error("bad block");
    Batch batch;
    batch.step = number;
    return batch;
  };
  batch::Prefetcher prefetcher(read, 1000, 4, 5);
  for (std::int64_t number = 0; number < 200; ++number) {
    for (int i = 0; number == 50 && i < 2; ++i)
      EXPECT_THAT([&] { prefetcher.take(); }, FailsWith("bad block"));
    EXPECT_EQ(prefetcher.take().step, number);
    EXPECT_LE(furthest, number + 5);
  }
}

TEST(Grid, PlacesRanksInMegatronsOrders) {
  const auto data_ranks = [](const Grid& grid) {
    std::string ranks;
    for (int rank = 0; rank < 8; ++rank) ranks += std::to_string(grid.place_of(rank).dp);
    return ranks;
  };
  EXPECT_EQ(data_ranks({.tp = 2, .cp = 2, .dp = 2}), "00001111");
  EXPECT_EQ(data_ranks({.tp = 2, .dp = 2, .pp = 2}), "00110011");
  EXPECT_EQ(data_ranks({.tp = 2, .dp = 2, .pp = 2, .use_tp_pp_dp_mapping = true}), "00001111");
  EXPECT_THAT([] { Grid{.dp = 8}.place_of(8); }, FailsWith<UsageError>("--rank 8", "dp 8"));
}

}  // namespace
}  // namespace dcp
