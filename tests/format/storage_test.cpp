#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <latch>
#include <random>
#include <thread>

#include "dcp/dataset_writer.h"
#include "dcp/inspect.h"
#include "dcp/internal/growing_file.h"
#include "dcp/internal/lease.h"
#include "dcp/internal/parallel.h"
#include "dcp/internal/scan_file.h"
#include "dcp/merge.h"
#include "support/cpp/scratch.h"

namespace dcp::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST(GrowingFile, TakesPiecesInAnyOrderAndGoesOnFromASyncedSize) {
  std::mt19937_64 random(1);
  std::vector<std::uint64_t> words(900'000);
  for (std::uint64_t& word : words) word = random();
  const auto bytes = std::as_bytes(std::span(words));
  for (const auto caching : {GrowingFile::Caching::kAvoid, GrowingFile::Caching::kUse}) {
    const Scratch scratch;
    std::size_t kept = 0;
    for (const std::size_t end :
         {std::size_t{1001}, std::size_t{2} << 20, std::size_t{6'500'003}, bytes.size()}) {
      GrowingFile file(scratch / "f", kept, caching);
      {
        std::vector<std::jthread> threads;
        // Backwards, and past the part that is synced.
        for (std::size_t to = std::min(end + 300'000, bytes.size()); to > kept;) {
          const std::size_t from = to - std::min<std::size_t>(to - kept, random() % 900'000);
          threads.emplace_back([&, from, to] { file.write_at(from, bytes.subspan(from, to - from)); });
          to = from;
        }
      }
      file.sync(kept = end);
      EXPECT_TRUE(read_file(scratch / "f").starts_with({reinterpret_cast<const char*>(bytes.data()), end}));
    }
    EXPECT_EQ(File::open(scratch / "f").status().size_bytes, bytes.size());
  }
}

TEST(ByteBuffer, KeepsItsBytesWhenItBorrowsAndGrows) {
  SpareMemory spare;
  for (const std::size_t size : {3'000'000, 9'000'000, 2'500'000}) {
    ByteBuffer buffer(spare);
    buffer.append("start");
    std::ranges::fill(buffer.extend(size), std::byte{'x'});
    EXPECT_TRUE(buffer.text() == "start" + std::string(size, 'x'));
    buffer.clear();
    EXPECT_EQ(buffer.size(), 0);
  }
}

TEST(Parallel, AForkedChildHasThreadsOfItsOwn) {
  if (usable_cores() < 2) GTEST_SKIP() << "needs two cores";
  const Scratch scratch;
  const File file = File::open(scratch.write("f", std::string(1 << 20, 'x')));
  const auto scan_on_two_threads = [&] {
    std::latch both_pieces(2);
    scan_file(file, 1 << 20, [&](auto, auto) { both_pieces.arrive_and_wait(); });
  };
  scan_on_two_threads();
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(10);
    scan_on_two_threads();
    ::_exit(0);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  scan_on_two_threads();
}

TEST(Lease, HasOneHolderAmongThreadsAndLeavesNothing) {
  const Scratch scratch;
  scratch.write("keep", "");
  std::atomic<int> holders = 0;
  std::atomic<int> turns = 0;
  const auto contend = [&] {
    while (turns < 60) {
      try {
        const Lease lease(scratch / "d");
        EXPECT_EQ(++holders, 1);
        std::this_thread::yield();
        lease.check();
        ++turns;
        --holders;
      } catch (const LeaseHeld&) {
        std::this_thread::yield();
      }
    }
  };
  {
    const std::array threads = {std::jthread(contend), std::jthread(contend), std::jthread(contend)};
  }
  EXPECT_THAT(scratch.entries(), ElementsAre("keep"));
}

TEST(Lease, AWriterThatLostItPublishesNothing) {
  const Scratch scratch;
  {
    DatasetWriter writer(scratch / "d", DType::kUInt16);
    EXPECT_THAT([&] { DatasetWriter(scratch / "d", DType::kUInt16); }, FailsWith("another job is writing"));
    remove_tree(scratch / "d.dcp/lease");
    EXPECT_THAT([&] { writer.finish(); }, FailsWith("took this output over"));
  }
  EXPECT_THAT(scratch.entries(), IsEmpty());
}

TEST(Index, AnOffsetInsideATokenIsRefused) {
  const Scratch scratch;
  DatasetWriter writer(scratch / "d", DType::kInt32);
  writer.add_sequence<std::int32_t>(std::array{7});
  writer.end_document();
  writer.finish();
  remove_tree(scratch / "d.dcp");  // Its checksums would find the damage first.
  scratch.write("d.idx", read_file(scratch / "d.idx").replace(38, 1, "\1"));
  EXPECT_THAT([&] { DatasetIndex(scratch / "d"); }, FailsWith("d.idx", "inside a token"));
}

TEST(Merge, GivesADatasetThatVerifies) {
  const Scratch scratch;
  for (const std::int32_t part : {1, 2}) {
    DatasetWriter writer(scratch / ("parts/" + std::to_string(part)), DType::kInt32);
    writer.end_document();
    writer.add_sequence<std::int32_t>(std::vector(part * 400'000, part));
    writer.end_document();
    writer.finish();
  }
  const Manifest manifest = merge_datasets({{scratch / "parts"}, scratch / "all"}).manifest;
  EXPECT_EQ(manifest.counts, (DatasetCounts{4, 2, 2, 1'200'000}));
  const IndexedDataset merged(scratch / "all");
  EXPECT_EQ(measure_documents(merged.index()).longest, 800'000);
  EXPECT_EQ(verify_contents(merged, manifest, 3).value_or(IdRange{}).highest, 2);
  EXPECT_THAT([&] { verify_contents(merged, manifest, 2); }, FailsWith("token 400000 has the id 2"));
}

}  // namespace
}  // namespace dcp::test
