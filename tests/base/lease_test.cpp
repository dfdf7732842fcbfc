#include "dcp/internal/lease.h"

#include <unistd.h>

#include <filesystem>

#include "storage/lease_owner.h"
#include "support/cpp/scratch.h"

namespace dcp::test {
namespace {

// A lease that looks like this process's, but is not locked.
class UnlockedLease : public ::testing::Test {
 protected:
  void leave(const std::string& line) const {
    create_directories(scratch_ / "d/lease");
    scratch_.write("d/lease/owner", line);
  }
  void let_expire() const {
    std::filesystem::last_write_time(scratch_ / "d/lease/owner",
                                     std::filesystem::file_time_type::clock::now() - 2 * Lease::kExpiry);
  }
  auto take() const {
    return [this] { const Lease lease(scratch_ / "d"); };
  }

  const Scratch scratch_;
  LeaseOwner owner_ = LeaseOwner::this_process(File::open(scratch_.write("f", "")), "-");
};

TEST_F(UnlockedLease, IsFreeOnTheSameMountEvenFromAnotherContainer) {
  ++owner_.pid_namespace;
  leave(owner_.line());
  EXPECT_NO_THROW(take()());
}

TEST_F(UnlockedLease, FromAnotherMountIsHeldUntilItsProcessIdIsReused) {
  ++owner_.device;
  leave(owner_.line());
  let_expire();
  EXPECT_THAT(take(), FailsWith<LeaseHeld>("Wait for it"));
  ++owner_.start_ticks;
  leave(owner_.line());
  EXPECT_NO_THROW(take()());
}

TEST_F(UnlockedLease, FromAnotherMountAndContainerIsHeldUntilItExpires) {
  ++owner_.device;
  ++owner_.pid_namespace;
  leave(owner_.line());
  EXPECT_THAT(take(), FailsWith<LeaseHeld>("expires in"));
  let_expire();
  EXPECT_NO_THROW(take()());
}

TEST_F(UnlockedLease, WithTheShortLineOfTheFirstReleaseIsHeldWhileItsProcessMayLive) {
  leave(std::format("1 {} {} node -\n", owner_.boot_id, ::getpid()));
  EXPECT_THAT(take(), FailsWith<LeaseHeld>("on node"));
  leave(std::format("1 {} {} node -\n", owner_.boot_id, 1 << 30));
  EXPECT_NO_THROW(take()());
}

}  // namespace
}  // namespace dcp::test
