#include "cuda/pinned_ring.h"

#include <algorithm>
#include <bit>

namespace dcp::gpu {

PinnedRing::~PinnedRing() {
  for (const Buffer& buffer : ring_) cudaEventSynchronize(buffer.copied.get());
}

PinnedRing::Buffer PinnedRing::take(std::size_t bytes) {
  std::unique_lock lock(mutex_);
  buffer_bytes_ = std::max(buffer_bytes_, std::bit_ceil(bytes));
  while (!ring_.empty() && is_done(ring_.front().copied)) {
    Buffer oldest = std::move(ring_.front());
    ring_.pop_front();
    if (oldest.bytes >= bytes) return oldest;
    outgrown_.push_back(std::move(oldest));
  }
  Buffer fresh{nullptr, buffer_bytes_, make_event()};
  lock.unlock();
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, fresh.bytes, cudaHostAllocDefault), "pinning host memory");
  fresh.memory.reset(memory);
  return fresh;
}

void PinnedRing::copy(void* to, std::size_t bytes, cudaStream_t stream,
                      const std::function<void(std::byte*)>& fill) {
  Buffer buffer = take(bytes);
  fill(static_cast<std::byte*>(buffer.memory.get()));
  check(cudaMemcpyAsync(to, buffer.memory.get(), bytes, cudaMemcpyHostToDevice, stream), "copying tokens");
  check(cudaEventRecord(buffer.copied.get(), stream), "recording an event");
  const std::lock_guard lock(mutex_);
  ring_.push_back(std::move(buffer));
}

}  // namespace dcp::gpu
