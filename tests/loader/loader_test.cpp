#include "dcp/loader.h"

#include <sys/wait.h>

#include <atomic>
#include <thread>

#include "dcp/index_cache.h"
#include "loader/loader_fixture.h"

namespace dcp::test {
namespace {

using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;
using ::testing::Pair;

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
  options_.grid = Grid::megatron({.dp = 4});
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

TEST_F(LoaderTest, EveryRankRefusesDataThatChangesUnderARunningJob) {
  options_.num_workers = 0;
  options_.grid = Grid::megatron({.tp = 2});
  for (options_.rank = 0; options_.rank < 2; ++options_.rank) {
    for (const unsigned lengths : {2, 3}) {  // With seed 2, the .idx stays the same.
      write_dataset(scratch_ / "b", 2);
      prepare_cache(options_.data);
      Loader loader(options_);
      std::this_thread::sleep_for(std::chrono::milliseconds(20));  // File times are coarse.
      write_dataset(scratch_ / "b", lengths, 1);
      EXPECT_THAT([&] { loader.next_step(); },
                  FailsWith(scratch_ / "b", "changed while the job was reading"));
    }
  }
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

TEST_F(LoaderTest, GoesOnWhenItsCacheIsDeleted) {
  const Values expected = read_all(options_);
  const BatchReader reader(options_);
  std::filesystem::remove_all(scratch_ / "cache");
  Values values;
  for (std::int64_t step = 0; step < reader.steps(); ++step) {
    for (const Batch& batch : reader.read_step(step)) append(values, batch);
  }
  EXPECT_EQ(values, expected);
  EXPECT_THAT([&] { reader.read_step(30); }, FailsWith<UsageError>("no step 30"));
}

TEST_F(LoaderTest, GivesPipelineStagesOnlyTheFieldsThatTheyUse) {
  const Batch whole = Loader(options_).next_step().at(0);
  options_.grid = Grid::megatron({.pp = 3});
  const auto stage = [&](int rank) {
    options_.rank = rank;
    return Loader(options_).next_step().at(0);
  };
  const Batch first = stage(0), middle = stage(1), last = stage(2);
  EXPECT_THAT(first.tokens, ElementsAreArray(whole.tokens));
  EXPECT_THAT(last.labels, ElementsAreArray(whole.labels));
  EXPECT_EQ(first.position_ids.size() + last.loss_mask.size(), 2 * whole.tokens.size());
  EXPECT_EQ(first.labels.size() + first.loss_mask.size() + last.tokens.size() + last.position_ids.size(), 0);
  EXPECT_EQ(middle.tokens.size() + middle.labels.size(), 0);
  EXPECT_EQ(middle.samples, whole.samples);
  options_.all_fields = true;
  EXPECT_THAT(stage(1).labels, ElementsAreArray(whole.labels));
}

TEST_F(LoaderTest, SlicesKeepEachDocumentsPositions) {
  options_.dataloader_inter_document_masking = true;
  const std::vector<Batch> whole = Loader(options_).next_step();
  for (const char* axis : {"cp", "sp"}) {
    options_.grid = Grid({{axis, 3}});
    for (options_.rank = 0; options_.rank < 3; ++options_.rank) {
      for (const Batch& part : Loader(options_).next_step()) {
        const Batch& all = whole.at(part.microbatch);
        EXPECT_EQ(part.cu_seqlens, all.cu_seqlens);
        for (std::size_t at = 0, row = 0; row < 2; ++row) {
          for (const Slice slice : options_.grid.slices_of(options_.rank, 24)) {
            const auto same = [&](auto field) {
              return std::ranges::equal((part.*field).subspan(at, slice.length),
                                        (all.*field).subspan(24 * row + slice.first, slice.length));
            };
            EXPECT_TRUE(same(&Batch::tokens) && same(&Batch::labels) && same(&Batch::position_ids));
            at += slice.length;
          }
        }
      }
    }
  }
}

TEST_F(LoaderTest, SamplesAndTheirPiecesAgreeWithTheBatches) {
  Loader loader(options_);
  const BatchReader reader = loader.reader();
  for (const Batch& batch : loader.next_step()) {
    for (std::size_t row = 0; row < 2; ++row) {
      const SampleId id = batch.samples.at(row);
      EXPECT_THAT(reader.read_sample(id.number).labels, ElementsAreArray(batch.labels.subspan(24 * row, 24)));
      Values ids;
      for (const SamplePiece& piece : reader.pieces_of(id.number)) {
        EXPECT_EQ(piece.dataset, reader.sources().at(id.source));
        EXPECT_EQ(piece.ids.at(0), 100 * piece.document + piece.first_token);
        ids.append_range(piece.ids);
      }
      EXPECT_THAT(batch.labels.subspan(24 * row, 24), ElementsAreArray(std::span(ids).subspan(1)));
    }
  }
}

TEST_F(LoaderTest, CountsAndLogs) {
  std::vector<std::string> lines;
  options_.log = [&](LogLevel level, const std::string& line) {
    if (level == LogLevel::kInfo) lines.push_back(line);
  };
  Loader loader(options_);
  while (!loader.next_step().empty()) continue;
  const LoaderStats stats = loader.stats();
  EXPECT_EQ(stats.steps, 30);
  EXPECT_EQ(stats.tokens, 30 * 16 * 24);
  EXPECT_THAT(stats.samples_per_source, ElementsAre(Pair(scratch_ / "a", 360), Pair(scratch_ / "b", 120)));
  EXPECT_GT(stats.wait_seconds, 0);
  EXPECT_THAT(lines, ElementsAre(HasSubstr("30 steps from step 0"), HasSubstr("ends at sample 480")));
  options_.grid = Grid::megatron({.dp = 2});
  options_.rank = 1;
  read_all(options_);
  EXPECT_EQ(lines.size(), 2);
}

TEST_F(LoaderTest, RefusesUseAfterAFork) {
  auto loader = std::make_unique<Loader>(options_);
  loader->next_step();
  const pid_t child = ::fork();
  if (child == 0) {
    const bool refused =
        ::testing::Value([&] { loader->next_step(); }, FailsWith<UsageError>("after a fork"));
    loader.reset();
    ::_exit(refused ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(loader->next_step().at(0).step, 1);
}

}  // namespace
}  // namespace dcp::test
