#include "dcp/storage.h"

#include "support/cpp/faulty_storage.h"
#include "support/cpp/scratch.h"

namespace dcp::test {
namespace {

TEST(Storage, AMountServesOnlyItsPrefixAndOnlyWhileItLives) {
  const Scratch scratch;
  scratch.write("a", "1");
  scratch.write("b", "2");
  {
    const FaultyStorage storage(scratch / "a", Fault::kCrash, 0);
    EXPECT_THAT([&] { read_file(scratch / "a"); }, FailsWith<StorageError>("a", "Input/output error"));
    EXPECT_EQ(read_file(scratch / "b"), "2");
  }
  EXPECT_EQ(read_file(scratch / "a"), "1");
}

TEST(Storage, AnUnknownSchemeIsRefusedWithoutShowingTheRestOfTheUrl) {
  EXPECT_THAT([] { File::open("unknown://user:secret@host/a"); },
              ::testing::AllOf(FailsWith<UsageError>("unknown://"), ::testing::Not(FailsWith("secret"))));
  for (const char* path : {"", "a", "://a", "a:/b", "data/s3://a", "3://a"})
    EXPECT_FALSE(is_url(path)) << path;
}

TEST(Storage, AllTheNamesOfAFileShareItsId) {
  const Scratch scratch;
  link_file(scratch.write("a", "1"), scratch / "hard");
  std::filesystem::create_symlink("a", scratch / "soft");
  copy_file_atomically(File::open(scratch / "a"), scratch / "copy");
  EXPECT_EQ(file_id(scratch / "hard"), file_id(scratch / "a"));
  EXPECT_EQ(file_id(scratch / "soft"), file_id(scratch / "a"));
  EXPECT_NE(file_id(scratch / "copy"), file_id(scratch / "a"));
  EXPECT_EQ(read_file(scratch / "copy"), "1");
  EXPECT_FALSE(file_id(scratch / "missing"));
  EXPECT_EQ(canonical_path(scratch / "soft"), canonical_path(scratch / "a"));
}

}  // namespace
}  // namespace dcp::test
