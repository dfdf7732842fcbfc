// Files that change under a job that is reading them.
#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "dcp/file_reader.h"
#include "dcp/index_cache.h"
#include "dcp/loss_mask.h"
#include "loader/loader_fixture.h"

namespace dcp::test {
namespace {

namespace fs = std::filesystem;

// More datasets than the pool keeps open, and too large for a stamp's samples to cover their middle.
class ReplacementTest : public ::testing::TestWithParam<bool> {
 protected:
  static constexpr int kDatasets = 40;

  ReplacementTest() {
    write_ones<std::uint16_t>(scratch_ / "ones", DType::kUInt16);
    write_ones<std::uint8_t>(scratch_ / "ones_loss_mask", DType::kUInt8);
    for (int i = 0; i < kDatasets; ++i) {
      for (const char* ending : {".bin", ".idx"}) {
        fs::copy(scratch_ / "ones" + ending, prefix(i) + ending);
        if (GetParam()) fs::copy(scratch_ / "ones_loss_mask" + ending, loss_mask_prefix(prefix(i)) + ending);
      }
      options_.data.data_path.insert(options_.data.data_path.end(), {"1", prefix(i)});
    }
    options_.data.data_cache_path = scratch_ / "cache";
    options_.data.split = "1";
    options_.data.seq_length = 10'000;
    options_.data.global_batch_size = kDatasets;
    options_.data.train_iters = 4;
    options_.data.sft = GetParam();
    options_.mmap_bin_files = false;
  }

  template <typename T>
  static void write_ones(const std::string& prefix, DType dtype) {
    DatasetWriter writer(prefix, dtype);
    writer.add_sequence<T>(std::vector<T>(10'001, 1));
    writer.end_document();
    writer.finish();
  }

  std::string prefix(int dataset) const { return scratch_ / std::to_string(dataset); }
  std::string bin(int dataset) const {
    return (GetParam() ? loss_mask_prefix(prefix(dataset)) : prefix(dataset)) + ".bin";
  }

  void add_checksums() const {
    for (int i = 0; i < kDatasets; ++i) {
      fs::copy(scratch_ / "ones.dcp", prefix(i) + ".dcp");
      if (GetParam()) fs::copy(scratch_ / "ones_loss_mask.dcp", loss_mask_prefix(prefix(i)) + ".dcp");
    }
  }

  // Keeps the file's time, as a failing disk does.
  static void flip_bit(const std::string& path, std::size_t offset_bytes) {
    const auto time = fs::last_write_time(path);
    std::string bytes = read_file(path);
    bytes[offset_bytes] ^= 1;
    File::open_for_update(path).write_at(0, std::as_bytes(std::span(bytes)));
    fs::last_write_time(path, time);
  }

  BatchReader open_with_a_small_pool() const {
    prepare_cache(options_.cache_options());
    rlimit before{};
    ::getrlimit(RLIMIT_NOFILE, &before);
    const rlimit few = {64, before.rlim_max};
    ::setrlimit(RLIMIT_NOFILE, &few);
    BatchReader reader(options_);
    ::setrlimit(RLIMIT_NOFILE, &before);
    std::this_thread::sleep_for(std::chrono::milliseconds(15));  // Files' times move in ticks.
    return reader;
  }

  std::string changed_in_the_middle(int dataset) const {
    std::string bytes = read_file(bin(dataset));
    return bytes.replace(4500, 100, 100, '\0');
  }

  // Returns how many samples were refused. The others must be as they were at the start.
  static int count_refusals(const BatchReader& reader) {
    int refusals = 0;
    for (std::int64_t sample = 0; sample < kDatasets; ++sample) try {
        const Batch batch = reader.read_sample(sample);
        EXPECT_EQ(std::ranges::count(batch.tokens, 0) + std::ranges::count(batch.loss_mask, 0), 0);
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), ::testing::HasSubstr("changed while the job was reading it"));
        ++refusals;
      }
    return refusals;
  }

  Scratch scratch_;
  BatchOptions options_;
};

TEST_P(ReplacementTest, AFileOfEqualSizeIsNeverTakenForTheOneThatWasClosed) {
  const BatchReader reader = open_with_a_small_pool();
  EXPECT_EQ(count_refusals(reader), 0);
  for (int i = 0; i < kDatasets; ++i) {
    const auto time = fs::last_write_time(bin(i));
    write_file_atomically(bin(i), changed_in_the_middle(i));
    if (i % 2 == 0) fs::last_write_time(bin(i), time);
  }
  EXPECT_GT(count_refusals(reader), kDatasets / 2);
}

TEST_P(ReplacementTest, NorForOneThatWasNotOpenedYet) {
  const BatchReader reader = open_with_a_small_pool();
  write_file_atomically(bin(7), changed_in_the_middle(7));
  EXPECT_EQ(count_refusals(reader), 1);
}

TEST_P(ReplacementTest, AnOpenFileGoesOnAfterItIsReplaced) {
  options_.mmap_bin_files = true;
  const BatchReader reader = open_with_a_small_pool();
  EXPECT_EQ(count_refusals(reader), 0);
  write_file_atomically(bin(7), changed_in_the_middle(7));
  fs::remove(bin(8));
  EXPECT_EQ(count_refusals(reader), 0);
}

TEST_P(ReplacementTest, AnOpenFileThatIsWrittenOverIsRefused) {
  options_.mmap_bin_files = true;
  const BatchReader reader = open_with_a_small_pool();
  EXPECT_EQ(count_refusals(reader), 0);
  const std::string bytes = changed_in_the_middle(7);
  File::open_for_update(bin(7)).write_at(0, std::as_bytes(std::span(bytes)));
  std::this_thread::sleep_for(std::chrono::seconds(1));  // Times are looked at once a second.
  EXPECT_EQ(count_refusals(reader), 1);
  EXPECT_THAT([&] { reader.read_step(0); }, FailsWith(bin(7)));
}

TEST_P(ReplacementTest, AFileThatShrinksIsNamed) {
  const BatchReader reader = open_with_a_small_pool();
  reader.read_sample(0);
  fs::resize_file(bin(0), 100);
  EXPECT_THAT([&] { reader.read_sample(0); }, FailsWith(bin(0), "cut"));
}

TEST_P(ReplacementTest, AMappedFileThatShrinksIsNamedAndMayBeRestored) {
  options_.mmap_bin_files = true;
  add_checksums();
  const BatchReader reader = open_with_a_small_pool();
  reader.read_sample(0);
  const std::string bytes = read_file(bin(0));
  fs::resize_file(bin(0), 100);
  EXPECT_THAT([&] { reader.read_sample(0); }, FailsWith(bin(0), "cut"));
  File::open_for_update(bin(0)).write_at(0, std::as_bytes(std::span(bytes)));
  EXPECT_EQ(count_refusals(reader), 0);
}

// So it is on NFS after another host has replaced the file: the old handle fails, and the name still works.
TEST_P(ReplacementTest, AHandleThatFailsIsOpenedAgain) {
  add_checksums();
  for (const bool mapped : {true, false}) {
    options_.mmap_bin_files = mapped;
    const BatchReader reader(options_);
    EXPECT_EQ(count_refusals(reader), 0);
    for (const auto& entry : std::vector(fs::recursive_directory_iterator(scratch_.root()), {})) {
      if (!entry.is_regular_file()) continue;
      const File old = File::open_for_update(entry.path());
      fs::copy(entry, scratch_ / "copy");
      fs::rename(scratch_ / "copy", entry);
      old.resize(0);
    }
    EXPECT_EQ(count_refusals(reader), 0);
  }
}

TEST_P(ReplacementTest, AFlippedBitIsNamedWithItsOffsetEvenIfItWasReadBefore) {
  add_checksums();
  for (const bool mapped : {true, false}) {
    options_.mmap_bin_files = mapped;
    const BatchReader reader(options_);
    EXPECT_EQ(count_refusals(reader), 0);
    flip_bit(bin(3), 5000);
    EXPECT_THAT([&] { reader.read_step(0); }, FailsWith(bin(3), "offset 4096"));
    flip_bit(bin(3), 5000);
    EXPECT_EQ(count_refusals(reader), 0);
  }
}

TEST_P(ReplacementTest, NoCacheIsBuiltFromAFlippedBit) {
  add_checksums();
  // Either flip leaves a file that looks right: a flag of 0, or a document bound that GPT samples ignore.
  const std::string path = GetParam() ? bin(3) : prefix(3) + ".idx";
  flip_bit(path, GetParam() ? 5000 : 46);
  EXPECT_THAT([&] { prepare_cache(options_.cache_options()); }, FailsWith(path, "checksum"));
}

TEST_P(ReplacementTest, ChecksumsThatAreAddedUnderARunningJobAreHarmlessAndUsed) {
  const BatchReader reader = open_with_a_small_pool();
  reader.read_sample(0);
  add_checksums();
  EXPECT_EQ(count_refusals(reader), 0);
  flip_bit(bin(3), 5000);
  EXPECT_THAT([&] { reader.read_step(0); }, FailsWith(bin(3), "offset 4096"));
}

TEST_P(ReplacementTest, WithoutChecksumsANewTimeNamesTheCommandThatAddsThem) {
  const BatchReader reader = open_with_a_small_pool();
  fs::last_write_time(prefix(3) + ".bin", fs::file_time_type::clock::now());
  EXPECT_THAT([&] { reader.read_step(0); },
              FailsWith(prefix(3) + ".bin", "dcp-inspect --add-checksums " + prefix(3)));
}

TEST_P(ReplacementTest, CachedIndicesThatAreWrittenOverAreRefused) {
  options_.data.data_path = {prefix(0)};
  const BatchReader reader = open_with_a_small_pool();
  reader.read_sample(0);
  for (const auto& entry : fs::directory_iterator(scratch_ / "cache")) {
    if (!entry.path().string().ends_with("shuffle_index.npy")) continue;
    const std::string bytes(1, '\x7f');
    File::open_for_update(entry.path()).write_at(entry.file_size() - 1, std::as_bytes(std::span(bytes)));
  }
  std::this_thread::sleep_for(std::chrono::seconds(1));
  for (int again = 0; again < 2; ++again)
    EXPECT_THAT([&] { reader.read_sample(0); }, FailsWith("shuffle_index.npy", "changed"));
}

TEST_P(ReplacementTest, AllReadersShareOneBudgetAndGiveItBack) {
  const auto descriptors = [] { return std::ssize(list_directory("/proc/self/fd")); };
  const auto before = descriptors();
  std::vector<BatchReader> readers;
  readers.reserve(8);
  for (int i = 0; i < 8; ++i) readers.push_back(open_with_a_small_pool());
  for (const BatchReader& reader : readers) EXPECT_EQ(count_refusals(reader), 0);
  EXPECT_EQ(descriptors() - before, 64 / 4);
  readers.clear();
  EXPECT_EQ(descriptors(), before);
}

TEST(BusError, OneThatNoReaderCausedStillEndsTheProcess) {
  const Scratch scratch;
  const std::string path = scratch.write("file", std::string(10'000, 'x'));
  const FileReader reader(File::open(path), Access::kMapped);
  const MappedFile mapped(File::open(path));
  fs::resize_file(path, 0);
  EXPECT_THAT([&] { reader.read<char>(9000); }, FailsWith(path, "byte 9000"));
  EXPECT_DEATH(static_cast<void>(*static_cast<const volatile std::byte*>(mapped.bytes().data())), "");
  EXPECT_DEATH(std::raise(SIGBUS), "");
}

INSTANTIATE_TEST_SUITE_P(Loader, ReplacementTest, ::testing::Bool(),
                         [](const auto& test) { return test.param ? "LossMask" : "Tokens"; });

}  // namespace
}  // namespace dcp::test
