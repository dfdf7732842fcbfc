// The NCCL transport, with faults that only the simulated runtime can stage.
#include <nccl.h>

#include <latch>

#include "dcp/nccl.h"
#include "gpu/gpu_fixture.h"
#include "gpu/simulated/machine.h"
#include "support/cpp/reroute_check.h"

namespace dcp::test {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Group = std::shared_ptr<HostGroup>;
using Ids = std::vector<std::int64_t>;

using simulated::machine;
const Ids kDocument = {1, 2, 3, 4, 5, 6, 7, 8, 9};

template <typename T>
void set(T& field, const std::type_identity_t<T>& value) {
  const std::lock_guard lock(machine.mutex);
  field = value;
}

Rerouter rerouter_for(const Group& group, std::shared_ptr<DeviceTransport> transport,
                      Route route = Route::kAllGather) {
  return {{.packing = {.cp = group->size(), .max_seqlen_per_dp_cp_rank = 64},
           .route = route,
           .transport = std::move(transport)},
          group};
}

// Every rank must come, or the job's own communicator would hang.
ncclComm_t start_jobs_communicator(HostGroup& group) {
  std::vector<ncclUniqueId> ids(group.size() + 1);
  ncclGetUniqueId(&ids.back());
  const std::span all(ids);
  group.all_gather(std::as_bytes(all.last(1)), std::as_writable_bytes(all.first(group.size())));
  check(cudaSetDevice(group.rank()), "testing");
  ncclComm_t comm = nullptr;
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  ncclResult_t state = ncclCommInitRankConfig(&comm, group.size(), ids.front(), group.rank(), &config);
  while (state == ncclInProgress) ncclCommGetAsyncError(comm, &state);
  return comm;
}

// The parameter is NCCL_COMM_BLOCKING, which overrides what a program asks for.
class NcclTransport : public ::testing::TestWithParam<bool> {
 protected:
  NcclTransport() {
    set(machine.nccl_comm_blocking, GetParam());
    set(machine.aborted_communicators, 0);
  }
  ~NcclTransport() override {
    set(machine.nccl_comm_blocking, std::nullopt);
    set(machine.network_state, ncclSuccess);
    set(machine.event_query_error, cudaSuccess);
  }

  // A communicator that is stuck in a call is aborted when that returns, and frees its memory after that.
  static void expect_aborts_and_no_leak(int count) {
    for (const auto start = std::chrono::steady_clock::now();; std::this_thread::sleep_for(1ms)) {
      check(cudaDeviceSynchronize(), "testing");
      const std::lock_guard lock(machine.mutex);
      if (machine.aborted_communicators == count && machine.live_blocks == 0) return;
      ASSERT_LT(std::chrono::steady_clock::now() - start, 20s)
          << machine.aborted_communicators << " aborts and " << machine.live_blocks << " live blocks";
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Communicators, NcclTransport, ::testing::Bool(),
                         [](const auto& each) { return each.param ? "Blocking" : "NonBlocking"; });

TEST_P(NcclTransport, GivesWhatDirectReadingGives) {
  const auto connect = [](HostGroup& group) { return gpu::connect_nccl(group, {group.rank()}); };
  expect_direct_batches(11, 2, 2, connect, [](Rerouter& rerouter, const Rerouter::PreparedStep& step) {
    thread_local Consumer consumer;
    for (Batch& batch : rerouter.deliver(step, consumer.stream())) consumer.fetch(std::move(batch));
    return consumer.wait();
  });
  expect_aborts_and_no_leak(0);
}

TEST_P(NcclTransport, AbortsWhenAConnectedPeerDiesAfterTheLengths) {
  on_ranks(3, [](const Group& group) {
    Rerouter rerouter = rerouter_for(group, gpu::connect_nccl(*group, {group->rank(), 1s}));
    rerouter.deliver(rerouter.prepare({{{kDocument}}}));
    const Rerouter::PreparedStep step = rerouter.prepare({{{kDocument}}});
    if (group->rank() == 1) return;
    EXPECT_THAT([&] { rerouter.deliver(step); },
                ThrowsMessage<Error>(HasSubstr("timed out after 1 s while exchanging")));
    EXPECT_THAT([&] { rerouter.prepare({}); }, ThrowsMessage<Error>(HasSubstr("cannot go on")));
  });
  expect_aborts_and_no_leak(2);
}

TEST_P(NcclTransport, TimesOutWhenAPeerIsLateForItsFirstTokens) {
  std::latch has_given_up(1);
  on_ranks(2, [&](const Group& group) {
    const bool is_late = group->rank() == 1;
    std::optional rerouter = rerouter_for(
        group, gpu::connect_nccl(*group, {group->rank(), is_late ? 60s : 500ms}), Route::kSendReceive);
    const Rerouter::PreparedStep step = rerouter->prepare(std::vector<Sample>(group->rank(), {kDocument}));
    if (is_late) {
      has_given_up.wait();
      // This frees the stuck call, whose kernel must still find its buffers.
      if (GetParam()) rerouter->deliver(step);
      return;
    }
    EXPECT_THAT([&] { rerouter->deliver(step); }, ThrowsMessage<Error>(HasSubstr("timed out after 0.5 s")));
    rerouter.reset();
    check(cudaDeviceSynchronize(), "testing");
    has_given_up.count_down();
  });
  expect_aborts_and_no_leak(1);
}

TEST_P(NcclTransport, TimesOutWhenAPeerIsLateToConnect) {
  struct Invitation {
    ncclResult_t result;
    ncclUniqueId id;
  };
  std::vector<Invitation> invitations(3);
  on_ranks(2, [&](const Group& group) {
    if (group->rank() == 0) {
      EXPECT_THAT([&] { gpu::connect_nccl(*group, {0, 200ms}); },
                  ThrowsMessage<Error>(HasSubstr("timed out after 0.2 s while connecting")));
    } else {
      const std::span all(invitations);
      group->all_gather(std::as_bytes(all.last(1)), std::as_writable_bytes(all.first(2)));
    }
  });
  std::jthread([&] {
    cudaSetDevice(1);
    ncclComm_t late = nullptr;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclCommInitRankConfig(&late, 2, invitations.front().id, 1, &config);
  }).join();
  expect_aborts_and_no_leak(1);
}

TEST_P(NcclTransport, AbortsAtOnceWhenTheNetworkOrCudaFails) {
  for (const bool is_cuda : {false, true}) {
    set(machine.aborted_communicators, 0);
    on_ranks(1, [&](const Group& group) {
      Consumer consumer;
      Rerouter rerouter = rerouter_for(group, gpu::connect_nccl(*group, {0, 1h}));
      consumer.stall();
      set(machine.network_state, is_cuda ? ncclSuccess : ncclRemoteError);
      set(machine.event_query_error, is_cuda ? cudaErrorUnknown : cudaSuccess);
      EXPECT_THAT([&] { rerouter.deliver(rerouter.prepare({{{kDocument}}}), consumer.stream()); },
                  ThrowsMessage<Error>(HasSubstr(is_cuda ? "CUDA failed" : "NCCL failed while exchanging")));
      EXPECT_EQ(machine.aborted_communicators, 1);
    });
  }
}

TEST_P(NcclTransport, StartsOnlyAfterTheJobsEarlierWork) {
  on_ranks(1, [](const Group& group) {
    Consumer consumer;
    Rerouter rerouter = rerouter_for(group, gpu::connect_nccl(*group, {0, 200ms}));
    consumer.stall();
    EXPECT_THROW(rerouter.deliver(rerouter.prepare({{{kDocument}}}), consumer.stream()), Error);
  });
  expect_aborts_and_no_leak(1);
}

TEST_P(NcclTransport, SplitsFromTheJobsCommunicator) {
  on_ranks(2, [&](const Group& group) {
    const ncclComm_t parent = start_jobs_communicator(*group);
    Consumer consumer;
    Rerouter rerouter = rerouter_for(group, gpu::split_nccl(parent, 0, group->rank(), {group->rank()}));
    const std::vector<Sample> samples(group->rank(), {kDocument});
    consumer.fetch(rerouter.deliver(rerouter.prepare(samples), consumer.stream()).at(0));
    EXPECT_EQ(consumer.wait().at(0).at("tokens"), (group->rank() == 0 ? Ids{1, 2, 7, 8} : Ids{3, 4, 5, 6}));
    // With the ranks in another order, each would get the other's slices.
    EXPECT_THROW(rerouter_for(group, gpu::split_nccl(parent, 0, -group->rank(), {group->rank()})),
                 UsageError);
    ncclCommDestroy(parent);
  });
}

TEST_P(NcclTransport, TimesOutWhenAPeerIsLateToSplit) {
  std::latch has_given_up(1);
  on_ranks(2, [&](const Group& group) {
    const ncclComm_t parent = start_jobs_communicator(*group);
    if (group->rank() == 1) {
      has_given_up.wait();
      gpu::split_nccl(parent, 0, 1, {1});
    } else {
      EXPECT_THAT([&] { gpu::split_nccl(parent, 0, 0, {0, 200ms}); },
                  ThrowsMessage<Error>(HasSubstr("timed out after 0.2 s while splitting")));
      has_given_up.count_down();
    }
  });
  if (GetParam()) expect_aborts_and_no_leak(1);  // A blocking split still hands dcp its communicator.
}

}  // namespace
}  // namespace dcp::test
