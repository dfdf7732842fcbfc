#include <atomic>
#include <chrono>
#include <thread>

#include "dcp/dataset_index.h"
#include "dcp/dataset_writer.h"
#include "dcp/file_lock.h"
#include "dcp/idx_file.h"
#include "dcp/npy.h"
#include "dcp/staging_directory.h"
#include "support/cpp/scratch.h"

namespace dcp {
namespace {

using test::FailsWith;
using test::Scratch;
using ::testing::ElementsAre;

template <typename T>
std::string npy_file(NpyShape shape, const std::vector<T>& values) {
  return shape.header() +
         std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

TEST(Npy, WritesNumpysHeader) {
  std::string expected("\x93NUMPY\x01\x00v\x00{'descr': '<i4', 'fortran_order': False, 'shape': (3, 2), }",
                       69);
  expected.resize(127, ' ');
  EXPECT_EQ((NpyShape{NpyType::kInt32, 3, 2}).header(), expected + "\n");
}

TEST(Npy, ReadsEachTypeWithAnyAccess) {
  const Scratch scratch;
  for (const Access access : {Access::kMapped, Access::kMappedScattered, Access::kPread}) {
    const auto last_two = [&](const std::string& contents) {
      const NpyArray array(File::open(scratch.write("a.npy", contents)), access);
      std::vector<std::int64_t> values(2);
      array.read(2, values);
      EXPECT_THAT([&] { array.at(4); }, FailsWith("a.npy", "it has 4"));
      return values;
    };
    EXPECT_THAT(last_two(npy_file<std::int16_t>({NpyType::kInt16, 4}, {0, 0, -2, 3})), ElementsAre(-2, 3));
    EXPECT_THAT(last_two(npy_file<std::int32_t>({NpyType::kInt32, 2, 2}, {0, 0, -2, 3})), ElementsAre(-2, 3));
    EXPECT_THAT(last_two(npy_file<std::uint32_t>({NpyType::kUInt32, 4}, {0, 0, ~0U, 3})),
                ElementsAre(~0U, 3));
    EXPECT_THAT(last_two(npy_file<std::int64_t>({NpyType::kInt64, 4}, {0, 0, 1L << 40, 3})),
                ElementsAre(1L << 40, 3));
  }
}

TEST(Npy, RefusesAFileCutAnywhere) {
  const Scratch scratch;
  const std::string whole = npy_file<std::int32_t>({NpyType::kInt32, 2}, {1, 2});
  for (std::size_t size = 0; size < whole.size(); ++size) {
    const std::string path = scratch.write("cut.npy", whole.substr(0, size));
    EXPECT_THAT([&] { NpyArray{File::open(path)}; }, FailsWith("cut.npy"));
  }
}

TEST(IdxFile, AgreesWithTheMappedReaderAndFailsLikeIt) {
  const Scratch scratch;
  DatasetWriter writer(scratch / "d", DType::kInt32);
  for (const int length : {3, 0, 2}) writer.add_sequence<std::int32_t>(std::vector<std::int32_t>(length));
  writer.end_document();
  writer.finish();
  const IdxFile idx(scratch / "d");
  EXPECT_EQ(idx.layout(), (IdxLayout{DType::kInt32, 3, 2, DatasetIndex(scratch / "d").bin_bytes()}));
  EXPECT_EQ(idx.tokens_before(2), 3);
  EXPECT_EQ(idx.tokens_before(3), 5);

  const std::string whole = read_file(scratch / "d.idx");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    scratch.write("cut.idx", whole.substr(0, size));
    EXPECT_THAT([&] { IdxFile{scratch / "cut"}; }, FailsWith("cut.idx", "damaged"));
  }
}

TEST(FileLock, ExcludesThreadsAndLeavesNoFile) {
  const Scratch scratch;
  std::atomic<int> inside = 0;
  const auto take_turns = [&] {
    for (int i = 0; i < 100; ++i) {
      const FileLock lock(scratch / "lock");
      EXPECT_EQ(++inside, 1);
      EXPECT_EQ(FileLock(scratch / "lock", FileLock::Wait::kNo).state(), FileLock::State::kHeldElsewhere);
      --inside;
    }
  };
  {
    const std::array<std::jthread, 3> threads = {std::jthread(take_turns), std::jthread(take_turns),
                                                 std::jthread(take_turns)};
  }
  EXPECT_THAT(scratch.entries(), ElementsAre());
  EXPECT_EQ(FileLock(scratch / "missing/lock").state(), FileLock::State::kUnavailable);
}

TEST(StagingDirectory, LeavesOnlyWhatWasPublished) {
  const Scratch scratch;
  {
    const StagingDirectory staging(scratch.root());
    staging.create("kept");
    staging.create("dropped");
    StagingDirectory::remove_abandoned(scratch.root());  // Its owner is alive.
    const FileStatus status = staging.publish("kept");
    EXPECT_EQ(status, file_status(scratch / "kept"));
  }
  EXPECT_THAT(scratch.entries(), ElementsAre("kept"));
}

TEST(StagingDirectory, RemovesAnotherHostsFolderOnlyAfterLongSilence) {
  const Scratch scratch;
  const std::string folder = "elsewhere@0123.dcp-staging";
  create_directories(scratch / folder);
  const std::string file = scratch.write(folder + "/part", "x");
  const auto yesterday = std::filesystem::file_time_type::clock::now() - std::chrono::hours(24);
  std::filesystem::last_write_time(scratch / folder, yesterday);
  StagingDirectory::remove_abandoned(scratch.root());
  EXPECT_THAT(scratch.entries(), ElementsAre(folder, folder + "/part"));
  std::filesystem::last_write_time(file, yesterday);
  StagingDirectory::remove_abandoned(scratch.root());
  EXPECT_THAT(scratch.entries(), ElementsAre());
}

}  // namespace
}  // namespace dcp
