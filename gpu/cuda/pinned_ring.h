// A ring of pinned host buffers for copies to the device. A buffer is reused once its copy has finished. If
// no buffer is free, the ring grows, so no thread waits for the device. It is thread-safe.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "cuda/runtime.h"

namespace dcp::gpu {

class PinnedRing {
 public:
  PinnedRing() = default;
  ~PinnedRing();

  // `fill` writes the bytes.
  void copy(void* to, std::size_t bytes, cudaStream_t stream, const std::function<void(std::byte*)>& fill);

 private:
  struct Buffer {
    Owned<void*, cudaFreeHost> memory;
    std::size_t bytes = 0;
    Event copied;
  };

  Buffer take(std::size_t bytes);

  std::mutex mutex_;
  std::deque<Buffer> ring_;  // The oldest copy first.
  // Freeing pinned memory waits for the whole device, so it is left until the end. Sizes double, which
  // bounds the waste.
  std::vector<Buffer> outgrown_;
  std::size_t buffer_bytes_ = 64 << 10;
};

}  // namespace dcp::gpu
