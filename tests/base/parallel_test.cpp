#include "dcp/internal/parallel.h"

#include <atomic>
#include <latch>
#include <thread>

#include "dcp/file.h"
#include "dcp/file_lock.h"
#include "dcp/internal/thread_team.h"
#include "support/cpp/scratch.h"

namespace dcp::test {
namespace {

TEST(ThreadTeam, RunsAsManyTasksAtOnceAsItHasThreadsAndLeavesNoThread) {
  const auto threads = [] { return list_directory("/proc/self/task").size(); };
  const std::size_t before = threads();
  {
    ThreadTeam team(7, /*spare=*/3);
    ASSERT_EQ(team.size(), 7);
    for (int round = 0; round < 3; ++round) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));  // The idle threads fall asleep.
      std::latch all(7);
      team.run([&] { parallel_for(7, [&](std::size_t) { all.arrive_and_wait(); }); });
    }
  }
  while (threads() > before) std::this_thread::yield();
}

TEST(Parallel, AFailureDoesNotCutShortALoopInAnotherTask) {
  std::latch both(2);
  std::atomic<int> done = 0;
  const auto fail = [&] {
    both.arrive_and_wait();
    throw Error("failed");
  };
  const auto count = [&] {
    both.arrive_and_wait();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    parallel_for(1000, [&](std::size_t) { ++done; });
  };
  EXPECT_THAT([&] { ThreadTeam(2).run([&] { parallel_invoke(fail, count); }); }, FailsWith("failed"));
  EXPECT_EQ(done, 1000);
}

TEST(Parallel, ThrowsTheFailureWithTheLowestIndex) {
  const auto fail_late_and_early = [](std::size_t i) {
    if (i == 3) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    if (i >= 3) throw Error("task " + std::to_string(i) + ".");
  };
  EXPECT_THAT([&] { ThreadTeam(4).run([&] { parallel_for(100, fail_late_and_early); }); },
              FailsWith("task 3."));
}

TEST(FileLock, AWaitEndsOnRequestAndLeavesTheHoldersFile) {
  const Scratch scratch;
  const FileLock held(scratch / "lock");
  std::jthread([&](const std::stop_token& stop) {
    EXPECT_EQ(FileLock(scratch / "lock", FileLock::Wait::kYes, stop).state(),
              FileLock::State::kHeldElsewhere);
  }).request_stop();
  EXPECT_TRUE(file_status(scratch / "lock"));
}

}  // namespace
}  // namespace dcp::test
