// CUDA's calls, with errors as exceptions and handles that close themselves.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string_view>
#include <type_traits>

namespace dcp::gpu {

// Throws Error, saying what dcp was `doing`.
void check(cudaError_t status, std::string_view doing);

template <typename Handle, auto kClose>
struct Closer {
  // At exit CUDA may be gone first, and then there is nothing to close.
  void operator()(Handle handle) const { kClose(handle); }
};
template <typename Handle, auto kClose>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Closer<Handle, kClose>>;

using Event = Owned<cudaEvent_t, cudaEventDestroy>;

Event make_event();
// Records an event after all the work that is queued on `stream`.
Event mark(cudaStream_t stream);
bool is_done(const Event& event);
// Later work on `follower` waits for the earlier work on `leader`. The host does not.
void order(cudaStream_t leader, cudaStream_t follower);

// Works like OnDevice, but lasts for the whole life of one of dcp's own threads. A failure shows in the
// thread's next CUDA call.
void dedicate_thread_to(int ordinal);

// Makes a device the thread's current one. It also lets the thread allocate and query while another captures
// a CUDA graph, which would otherwise spoil that capture.
class OnDevice {
 public:
  explicit OnDevice(int ordinal);
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice();

 private:
  int previous_ = -1;  // It stays -1 if the thread had no current device.
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace dcp::gpu
