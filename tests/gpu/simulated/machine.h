// A stand-in for CUDA's runtime and NCCL that runs dcp's GPU code on the processor. It keeps only the
// promises that their documents make about order: queued work runs late and in a seeded random order, fresh
// memory holds rubbish, and freed memory is spoiled at once. It shows nothing about real hardware or speed.
#pragma once

#include <cuda_runtime_api.h>
#include <nccl.h>

#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <random>

namespace dcp::simulated {

struct Operation {
  std::function<bool()> attempt;  // Whether it is done.
  bool slow = false;              // Runs only when the host waits.
};

}  // namespace dcp::simulated

struct CUstream_st {
  std::deque<dcp::simulated::Operation> queue;
};

namespace dcp::simulated {

struct Machine {
  static Machine& get();

  void enqueue(cudaStream_t stream, Operation operation);
  // Gives some streams a turn.
  void advance(bool host_waits = false);

  std::recursive_mutex mutex;
  std::list<CUstream_st> streams = {CUstream_st()};  // The first is the default stream.
  std::mt19937 random{1};
  int host_waits = 0;
  int live_blocks = 0;
  int pinned_buffers = 0;
  int aborted_communicators = 0;
  int failed_assertions = 0;

  // Tests set these, with the mutex held.
  std::optional<bool> nccl_comm_blocking;    // As the environment variable NCCL_COMM_BLOCKING.
  ncclResult_t network_state = ncclSuccess;  // What a communicator reports while a kernel of its runs.
  cudaError_t event_query_error = cudaSuccess;
};

inline Machine& machine = Machine::get();

}  // namespace dcp::simulated
