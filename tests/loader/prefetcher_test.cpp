#include "reader/prefetcher.h"

#include <atomic>
#include <future>

#include "support/cpp/scratch.h"

namespace dcp::batch {
namespace {

using test::FailsWith;
using namespace std::chrono_literals;

Prefetcher::PrefetchUnit unit_of(std::int64_t number) {
  Prefetcher::PrefetchUnit unit(1);
  unit[0].step = number;
  return unit;
}

TEST(Prefetcher, ThrowsInTurnAndStaysWithinItsDepth) {
  std::atomic<std::int64_t> furthest = 0;
  std::atomic<int> failures = 2;
  const auto read = [&](std::int64_t number) {
    for (std::int64_t seen = furthest; seen < number && !furthest.compare_exchange_weak(seen, number);)
      continue;
    if (number == 50 && failures-- > 0) throw Error("bad block");
    return unit_of(number);
  };
  Prefetcher prefetcher(read, 1000, {4, 5, 5});
  for (std::int64_t number = 0; number < 200; ++number) {
    for (int i = 0; number == 50 && i < 2; ++i)
      EXPECT_THAT([&] { prefetcher.take(); }, FailsWith("bad block"));
    EXPECT_EQ(prefetcher.take().at(0).step, number);
    EXPECT_LE(furthest, number + 5);
  }
}

TEST(Prefetcher, OneOutageIsOneError) {
  std::atomic<int> reads = 0;
  const auto read = [&](std::int64_t number) {
    if (reads++ < 8) throw Error("outage");
    return unit_of(number);
  };
  Prefetcher prefetcher(read, 20, {1, 8, 8});
  while (reads < 8) std::this_thread::yield();
  EXPECT_THAT([&] { prefetcher.take(); }, FailsWith("outage"));
  for (std::int64_t number = 0; number < 20; ++number) EXPECT_EQ(prefetcher.take().at(0).step, number);
}

TEST(Prefetcher, AddsThreadsWhileReadsSleep) {
  const auto read = [](std::int64_t number) {
    std::this_thread::sleep_for(3ms);
    return unit_of(number);
  };
  Prefetcher growing(read, 500, {2, 12, 1000});
  for (std::int64_t number = 0; number < 500; ++number) ASSERT_EQ(growing.take().at(0).step, number);
  EXPECT_THAT(growing.threads(),
              ::testing::AllOf(::testing::Gt(8), ::testing::Le(Prefetcher::kMaxAddedThreads + 1)));
  Prefetcher threadless(read, 5, {0, 12, 1000});
  while (!threadless.is_done()) threadless.take();
  EXPECT_EQ(threadless.threads(), 0);
}

TEST(Prefetcher, AWaitCanBeAbandonedWithoutLoss) {
  std::promise<void> started;
  std::promise<void> released;
  const auto read = [&](std::int64_t number) {
    started.set_value();
    released.get_future().wait();
    return unit_of(number + 7);
  };
  Prefetcher prefetcher(read, 1, {1, 1, 1});
  started.get_future().wait();
  EXPECT_THAT([&] { prefetcher.take([] { throw Error("interrupted"); }); }, FailsWith("interrupted"));
  released.set_value();
  EXPECT_EQ(prefetcher.take().at(0).step, 7);
}

}  // namespace
}  // namespace dcp::batch
