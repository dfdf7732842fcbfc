// What only the simulated runtime can see or stage.
#include "gpu/gpu_fixture.h"
#include "gpu/simulated/machine.h"
#include "support/cpp/random_job.h"

namespace dcp::test {
namespace {

using simulated::machine;

TEST(Loading, NeverWaitsAndHoldsBoundedMemory) {
  Consumer consumer;
  RandomJob job(3);
  job.choose_gpt();
  job.options.data.train_iters = 300;
  job.options.num_workers = 0;
  const int waits = machine.host_waits;
  const int blocks = machine.live_blocks;
  {
    LoaderOptions options = job.options;
    options.device = gpu::open_device(3);
    Loader loader(options);
    while (loader.next_batch(consumer.stream()))
      ASSERT_LT(machine.live_blocks + machine.pinned_buffers, blocks + 100);
    EXPECT_EQ(machine.host_waits, waits);
  }
  check(cudaDeviceSynchronize(), "testing");
  EXPECT_EQ(machine.live_blocks, 0);
  int current = -1;
  check(cudaGetDevice(&current), "testing");
  EXPECT_EQ(current, 0);
}

TEST(ThdKernel, FailsItsAssertionOnWrongOffsets) {
  using Offsets = std::vector<std::int32_t>;
  for (const Offsets& wrong :
       {Offsets{0, 24, 16, 40}, {0, 18, 40}, {8, 40}, {0, 32}, {0, 4000}, {0, -8, 40}}) {
    const int failures = machine.failed_assertions;
    Offsets indices(10);
    gpu::thd_partitioned_indices({wrong, 40, 4, 1}, indices.data(), 0, nullptr);
    check(cudaStreamSynchronize(nullptr), "testing");
    EXPECT_EQ(machine.failed_assertions, failures + 1);
  }
}

}  // namespace
}  // namespace dcp::test
