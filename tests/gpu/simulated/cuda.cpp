#include <cuda.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <thread>

#include "cuda/work.h"
#include "gpu/simulated/machine.h"

struct CUevent_st {
  // Of its latest record. A wait keeps the one that it saw.
  std::shared_ptr<bool> done = std::make_shared<bool>(true);
};

namespace dcp::simulated {

Machine& Machine::get() {
  static auto* const only = new Machine;
  return *only;
}

void Machine::enqueue(cudaStream_t stream, Operation operation) {
  const std::lock_guard lock(mutex);
  (stream == nullptr ? streams.front() : *stream).queue.push_back(std::move(operation));
  if (random() % 8 == 0) advance();
}

void Machine::advance(bool waits) {
  const std::lock_guard lock(mutex);
  for (auto& [queue] : streams) {
    while (!queue.empty() && random() % 4 != 0 && (waits || !queue.front().slow) && queue.front().attempt())
      queue.pop_front();
  }
}

namespace {

constexpr int kDevices = 8;
thread_local int current_device = 0;
auto& block_bytes = *new std::map<void*, std::size_t>;

cudaError_t later(cudaStream_t stream, const std::function<void()>& action, bool slow = false) {
  machine.enqueue(stream, {[action] { return action(), true; }, slow});
  return cudaSuccess;
}

template <typename Action>
cudaError_t now(const Action& action) {
  const std::lock_guard lock(machine.mutex);
  action();
  return cudaSuccess;
}

cudaError_t wait_until(const std::function<bool()>& is_over) {
  now([] { ++machine.host_waits; });
  for (bool over = false; !over; std::this_thread::yield()) {
    machine.advance(true);
    now([&] { over = is_over(); });
  }
  return cudaSuccess;
}

}  // namespace

extern "C" {

const char* cudaGetErrorString(cudaError_t) { return "a simulated error"; }
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) { return cudaSuccess; }
cudaError_t cudaGetDeviceCount(int* count) {
  return now([&] { *count = kDevices; });
}
cudaError_t cudaGetDevice(int* device) {
  return now([&] { *device = current_device; });
}
cudaError_t cudaSetDevice(int device) {
  return now([&] { current_device = device; });
}

cudaError_t cudaGetDriverEntryPointByVersion(const char*, void** function, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult*) {
  *function = reinterpret_cast<void*>(
      +[](CUcontext* context) { return *context = reinterpret_cast<CUcontext>(&machine), CUDA_SUCCESS; });
  return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int*, int* highest) {
  return now([&] { *highest = -5; });
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
  return now([&] { *stream = &machine.streams.emplace_back(); });
}
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }  // Its queue still runs.
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return wait_until([&] { return (stream == nullptr ? machine.streams.front() : *stream).queue.empty(); });
}
cudaError_t cudaDeviceSynchronize() {
  return wait_until(
      [] { return std::ranges::all_of(machine.streams, [](auto& each) { return each.queue.empty(); }); });
}
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t, void*) {
  return later(stream, [] {}, true);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  return now([&] { *event = new CUevent_st; });
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return now([&] { delete event; });
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const std::lock_guard lock(machine.mutex);
  return later(stream, [done = event->done = std::make_shared<bool>(false)] { *done = true; });
}
cudaError_t cudaEventQuery(cudaEvent_t event) {
  const std::lock_guard lock(machine.mutex);
  if (machine.event_query_error != cudaSuccess) return machine.event_query_error;
  machine.advance();
  return *event->done ? cudaSuccess : cudaErrorNotReady;
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return wait_until([&] { return *event->done; });
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  return now([&] { machine.enqueue(stream, {[done = event->done] { return *done; }}); });
}

cudaError_t cudaHostAlloc(void** data, std::size_t bytes, unsigned) {
  return now([&] { *data = std::calloc(bytes, 1), ++machine.pinned_buffers; });
}
cudaError_t cudaFreeHost(void* data) {
  return now([&] { std::free(data), --machine.pinned_buffers, ++machine.host_waits; });
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind,
                            cudaStream_t stream) {
  return later(stream, [=] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps*) {
  return now([&] { *pool = nullptr; });
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) { return cudaSuccess; }
cudaError_t cudaMemPoolDestroy(cudaMemPool_t) { return cudaSuccess; }
cudaError_t cudaMallocFromPoolAsync(void** data, std::size_t bytes, cudaMemPool_t, cudaStream_t) {
  if (::posix_memalign(data, 256, bytes) != 0) return cudaErrorMemoryAllocation;
  std::memset(*data, 0xAB, bytes);
  return now([&] { block_bytes[*data] = bytes, ++machine.live_blocks; });
}
cudaError_t cudaMallocAsync(void** data, std::size_t bytes, cudaStream_t stream) {
  return cudaMallocFromPoolAsync(data, bytes, nullptr, stream);
}
cudaError_t cudaFreeAsync(void* data, cudaStream_t stream) {
  return later(stream, [data] {
    ::explicit_bzero(data, block_bytes.extract(data).mapped());
    std::free(data);
    --machine.live_blocks;
  });
}

}  // extern "C"
}  // namespace dcp::simulated

namespace dcp::gpu {

template <typename Work>
cudaError_t launch(const Work& work, int rows, unsigned tiles, cudaStream_t stream) {
  if (rows < 1 || rows > kMaxRows || tiles < 1) return cudaErrorInvalidConfiguration;
  return simulated::later(stream, [=] {
    bool valid = true;
    for (int row = 0; row < rows; ++row) {
      for (std::int64_t tile = 0; tile < tiles; ++tile) {
        for (int thread = 0; thread < kBlockThreads; ++thread)
          valid &= work({tile * kTileSlots + thread, row});
      }
    }
    simulated::machine.failed_assertions += valid ? 0 : 1;
  });
}

template cudaError_t launch(const ExpandWork&, int, unsigned, cudaStream_t);
template cudaError_t launch(const PartitionWork&, int, unsigned, cudaStream_t);

}  // namespace dcp::gpu
