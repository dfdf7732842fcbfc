#include "cuda/runtime.h"

#include <cudaTypedefs.h>

#include <format>

#include "dcp/error.h"

namespace dcp::gpu {
namespace {

// A thread with no context reports device 0. Going back to that would take memory there from every rank.
bool thread_has_context() {
  static const auto get_current = [] {
    void* function = nullptr;
    check(cudaGetDriverEntryPointByVersion("cuCtxGetCurrent", &function, 4000, cudaEnableDefault, nullptr),
          "looking into the driver");
    return reinterpret_cast<PFN_cuCtxGetCurrent_v4000>(function);
  }();
  CUcontext context = nullptr;
  return get_current(&context) == CUDA_SUCCESS && context != nullptr;
}

}  // namespace

void check(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the job's next launch would take this error for its own.
  throw Error(std::format("CUDA failed while {}: {}", doing, cudaGetErrorString(status)));
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "making an event");
  return Event(event);
}

Event mark(cudaStream_t stream) {
  Event event = make_event();
  check(cudaEventRecord(event.get(), stream), "recording an event");
  return event;
}

bool is_done(const Event& event) {
  const cudaError_t status = cudaEventQuery(event.get());
  if (status != cudaErrorNotReady) check(status, "running earlier work");
  return status == cudaSuccess;
}

void order(cudaStream_t leader, cudaStream_t follower) {
  check(cudaStreamWaitEvent(follower, mark(leader).get(), 0), "ordering two streams");
}

void dedicate_thread_to(int ordinal) {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  cudaThreadExchangeStreamCaptureMode(&mode);
  cudaSetDevice(ordinal);
}

OnDevice::OnDevice(int ordinal) {
  int current = 0;
  check(cudaGetDevice(&current), "looking for a GPU");
  if (current != ordinal) {
    const bool has_context = thread_has_context();
    check(cudaSetDevice(ordinal), std::format("choosing GPU {}", ordinal));
    if (has_context) previous_ = current;
  }
  cudaThreadExchangeStreamCaptureMode(&mode_);
}

OnDevice::~OnDevice() {
  cudaThreadExchangeStreamCaptureMode(&mode_);
  if (previous_ >= 0) cudaSetDevice(previous_);
}

}  // namespace dcp::gpu
