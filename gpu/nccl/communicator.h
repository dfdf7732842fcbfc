// An NCCL communicator on which every wait ends within a time-out. A failure aborts it, and is thrown as
// Error. One thread at a time may use it.
//
// All of its NCCL calls run on a thread of its own, for three reasons:
// - NCCL keeps the open group per thread. Inside a group of the job's, dcp's collective would not start
//   until the job ended that group, and dcp would make batches from tokens that have not arrived.
// - The communicator is a blocking one, like torch's, so a call can wait for a dead peer for ever.
// - NCCL forbids an abort while another thread is in a call. Here the abort queues behind that call.
// NCCL_COMM_BLOCKING=0 makes every communicator non-blocking, so any call may also return ncclInProgress.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <optional>
#include <string>
#include <string_view>

#include "dcp/nccl.h"
#include "nccl/device_thread.h"
#include "nccl/nccl_library.h"

namespace dcp::gpu {

class Communicator {
 public:
  // The function must own all the host memory that it reads, because it may run after a timeout.
  using Enqueue = std::move_only_function<ncclResult_t(const NcclLibrary&, ncclComm_t) const>;

  explicit Communicator(const NcclOptions& options) : options_(options), thread_(options.device) {}
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  // Waits without a limit for a call that is stuck. Until it returns, NCCL may use the stream and buffers.
  ~Communicator();

  void connect(HostGroup& group);
  void split(ncclComm_t parent, int color, int key);

  // Runs the operations that `enqueue` queues on `stream` as one NCCL group, and returns when they have
  // finished. An aborted collective leaves garbage in its output, so do not use the output before this
  // returns.
  void run(cudaStream_t stream, Enqueue enqueue);

  int rank() const { return rank_; }
  int size() const { return size_; }
  // Whether an NCCL call has outlasted its time-out, and has still not returned.
  bool is_stuck() const;

 private:
  // Runs `calls` on the thread, and waits for at most `limit`. `doing` must be a literal.
  void call(std::string_view doing, std::chrono::milliseconds limit, std::move_only_function<void()> calls);
  void abort();
  std::chrono::milliseconds closing_time() const;

  // These three run on the thread.
  void finish_connecting();
  void require(ncclResult_t result) const;
  // Waits until `watched` has no call in progress and `is_over` returns true.
  void wait(ncclComm_t watched, const std::function<bool()>& is_over = [] { return true; }) const;

  const NcclLibrary& nccl_ = NcclLibrary::get();
  const NcclOptions options_;
  std::atomic<bool> has_failed_ = false;
  std::future<void> aborted_;

  // Only the thread writes these.
  std::string_view doing_;
  std::optional<std::string> failure_;
  ncclUniqueId id_{};
  ncclResult_t id_result_ = ncclSuccess;
  ncclComm_t comm_ = nullptr;
  int rank_ = 0;
  int size_ = 0;

  DeviceThread thread_;  // It is declared last, so that its tasks end before the other members are destroyed.
};

}  // namespace dcp::gpu
