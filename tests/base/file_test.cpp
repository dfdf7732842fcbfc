#include "dcp/file.h"

#include <sys/stat.h>

#include "dcp/checksum.h"
#include "support/cpp/scratch.h"

namespace dcp::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

TEST(PendingFile, AppearsOnlyWhenPublished) {
  const Scratch scratch;
  PendingFile pending(scratch / "a");
  pending.file().write_at(0, bytes_of("new"));
  EXPECT_FALSE(file_status(scratch / "a"));
  pending.publish();
  EXPECT_EQ(read_file(scratch / "a"), "new");
  EXPECT_THAT(scratch.entries(), ElementsAre("a"));
}

TEST(PendingFile, LeavesNothingWhenAbandoned) {
  const Scratch scratch;
  PendingFile(scratch / "a").file().write_at(0, bytes_of("new"));
  EXPECT_THAT(scratch.entries(), IsEmpty());
}

TEST(PendingFile, HonoursTheUmask) {
  const Scratch scratch;
  const mode_t previous = ::umask(002);
  write_file_atomically(scratch / "a", "x");
  ::umask(previous);
  EXPECT_EQ(std::filesystem::status(scratch / "a").permissions(), std::filesystem::perms{0664});
}

TEST(File, ErrorsNameTheFileAndTheCause) {
  const Scratch scratch;
  EXPECT_THAT([&] { File::open(scratch / "absent"); }, FailsWith("absent", "No such file"));
  std::array<std::byte, 4> out{};
  EXPECT_THAT([&] { File::open(scratch.write("short", "abc")).read_at(0, out); },
              FailsWith("short", "ends before byte 4"));
}

TEST(Checksum, IsGzipsCrcAndJoins) {
  Checksum whole;
  whole.append(bytes_of("123456789"));
  EXPECT_EQ(whole, (Checksum{9, 0xCBF43926}));  // The standard check value.
  Checksum head;
  Checksum tail;
  head.append(bytes_of("1234"));
  tail.append(bytes_of("56789"));
  head.append(tail);
  head.append(Checksum{});
  EXPECT_EQ(head, whole);
}

}  // namespace
}  // namespace dcp::test
