#include <utility>

#include "cuda/closing.h"
#include "cuda/cuda_device.h"
#include "dcp/internal/route.h"
#include "dcp/nccl.h"
#include "nccl/communicator.h"

namespace dcp::gpu {
namespace {

struct AllGather {
  const std::byte* outgoing;
  std::byte* incoming;
  std::size_t outgoing_bytes;
  cudaStream_t stream;

  ncclResult_t operator()(const NcclLibrary& nccl, ncclComm_t comm) const {
    return nccl.AllGather(outgoing, incoming, outgoing_bytes, ncclUint8, comm, stream);
  }
};

struct SendReceive {
  const std::byte* outgoing;
  std::byte* incoming;
  std::vector<std::uint64_t> outgoing_bytes;  // To each rank in turn.
  std::vector<std::uint64_t> incoming_bytes;
  cudaStream_t stream;

  ncclResult_t operator()(const NcclLibrary& nccl, ncclComm_t comm) const {
    ncclResult_t result = ncclSuccess;
    const auto goes_on = [&] { return result == ncclSuccess || result == ncclInProgress; };
    const std::byte* from = outgoing;
    std::byte* to = incoming;
    // NCCL connects two peers, at the cost of buffers, only when something passes between them. An empty
    // send is a message too, so both sides must skip it.
    for (int peer = 0; peer < std::ssize(incoming_bytes); ++peer) {
      const std::uint64_t sent = outgoing_bytes[peer];
      const std::uint64_t received = incoming_bytes[peer];
      if (sent > 0 && goes_on()) result = nccl.Send(from, sent, ncclUint8, peer, comm, stream);
      if (received > 0 && goes_on()) result = nccl.Recv(to, received, ncclUint8, peer, comm, stream);
      from += sent;
      to += received;
    }
    return result;
  }
};

class NcclTransport final : public DeviceTransport {
 public:
  explicit NcclTransport(const NcclOptions& options) : device_(options.device), communicator_(options) {}

  Communicator& communicator() { return communicator_; }
  int rank() const override { return communicator_.rank(); }
  int size() const override { return communicator_.size(); }

  std::vector<Batch> deliver(parallel::ExchangePlan& exchange_plan, Stream consumer) override {
    const auto run = [&](const std::byte* outgoing, std::byte* incoming, cudaStream_t stream) {
      // Collectives of two communicators can deadlock unless all ranks run them in one order. This one starts
      // after the job's earlier ones, and is over before the job can enqueue another.
      order(consumer, stream);
      if (exchange_plan.route == Route::kAllGather) {
        communicator_.run(stream, AllGather{outgoing, incoming, exchange_plan.outgoing.size(), stream});
      } else {
        communicator_.run(stream, SendReceive{outgoing, incoming, exchange_plan.outgoing_bytes,
                                              exchange_plan.incoming_bytes, stream});
      }
    };
    std::vector<Batch> batches =
        device_.assemble(std::exchange(exchange_plan.batches, {}),
                         {exchange_plan.outgoing, exchange_plan.incoming_total(), run});
    device_.hand_over(batches.front(), consumer);  // They share one block.
    return batches;
  }

 private:
  // A stuck call may yet launch its kernel. The blocks of a failed step are freed only with the device, so
  // the device must go after the communicator.
  CudaDevice device_;
  Communicator communicator_;
};

// It is not connected yet, so that a failure to connect closes it in time too.
std::shared_ptr<NcclTransport> make_transport(const NcclOptions& options) {
  return {new NcclTransport(options), [ordinal = options.device](NcclTransport* closed) {
            const bool is_stuck = closed->communicator().is_stuck();
            close_in_time(
                ordinal, [closed] { delete closed; }, is_stuck ? std::chrono::seconds(0) : kClosingTime);
          }};
}

}  // namespace

std::shared_ptr<DeviceTransport> connect_nccl(HostGroup& group, const NcclOptions& options) {
  std::shared_ptr<NcclTransport> transport = make_transport(options);
  transport->communicator().connect(group);
  return transport;
}

std::shared_ptr<DeviceTransport> split_nccl(ncclComm* parent, int color, int key,
                                            const NcclOptions& options) {
  std::shared_ptr<NcclTransport> transport = make_transport(options);
  transport->communicator().split(parent, color, key);
  return transport;
}

}  // namespace dcp::gpu
