// Rerouting over NCCL. Real NCCL refuses two ranks of one process on one GPU, so ranks here are as many as
// the GPUs allow; tests/gpu/test_rerouter.py has several processes share one.
#include "dcp/nccl.h"

#include "gpu/gpu_fixture.h"
#include "nccl/nccl_library.h"
#include "support/cpp/reroute_check.h"

namespace dcp::test {
namespace {

using Nccl = GpuTest;

TEST_F(Nccl, GivesWhatDirectReadingGives) {
  ::setenv("NCCL_P2P_DIRECT_DISABLE", "1", 1);
  int devices = 0;
  check(cudaGetDeviceCount(&devices), "testing");
  const auto connect = [](HostGroup& group) {
    check(cudaSetDevice(group.rank()), "testing");
    return gpu::connect_nccl(group, {.device = group.rank(), .timeout = std::chrono::seconds(60)});
  };
  const auto read = [](Rerouter& rerouter, const Rerouter::PreparedStep& step) {
    thread_local Consumer consumer;
    for (Batch& batch : rerouter.deliver(step, consumer.stream())) consumer.fetch(std::move(batch));
    EXPECT_THROW(rerouter.deliver(step, consumer.stream()), UsageError);
    return consumer.wait();
  };
  for (unsigned seed = 0;
       const auto& [dp, cp] : {std::pair(1, 1), {1, 1}, {1, 1}, {2, 1}, {1, 2}, {3, 1}, {2, 2}, {2, 3}}) {
    if (dp * cp <= devices) expect_direct_batches(++seed, dp, cp, connect, read);
  }
}

// NCCL puts off whatever a thread enqueues inside a group until that group ends.
TEST_F(Nccl, DeliversWhileTheJobHasAGroupOpen) {
  on_ranks(1, [](const std::shared_ptr<HostGroup>& group) {
    Consumer consumer;
    Rerouter rerouter({.packing = {.max_seqlen_per_dp_cp_rank = 64},
                       .route = Route::kSendReceive,
                       .transport = gpu::connect_nccl(*group, {.timeout = std::chrono::seconds(60)})},
                      group);
    const std::vector<std::int64_t> document = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    gpu::NcclLibrary::get().GroupStart();
    consumer.fetch(rerouter.deliver(rerouter.prepare({{{document}}}), consumer.stream()).at(0));
    EXPECT_EQ(consumer.wait().at(0).at("tokens"), std::vector(document.begin(), document.end() - 1));
    gpu::NcclLibrary::get().GroupEnd();
  });
}

}  // namespace
}  // namespace dcp::test
