// Blocks of device memory that dcp's stream writes and other streams read. CUDA's stream-ordered pool decides
// when one can be reused: it is freed on the stream that read it.
//
// Thread-safe. Blocks may outlive all else, and may be dropped on any thread at any time.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "cuda/runtime.h"

namespace dcp::gpu {

struct Block {
  std::byte* data = nullptr;
  Event written;
  std::vector<cudaStream_t> readers;  // The streams that the block has been lent to.
};

// Every method but the destructor needs its device to be current.
class DeviceMemory : public std::enable_shared_from_this<DeviceMemory> {
 public:
  explicit DeviceMemory(int ordinal);
  ~DeviceMemory();

  cudaStream_t stream() const { return stream_.get(); }
  std::shared_ptr<Block> allocate(std::size_t bytes);
  // Makes `reader` wait for `block.written`, and frees the blocks that were dropped since the last call. They
  // are freed here because only the thread that uses a stream knows that the stream is not capturing a graph.
  void lend(Block& block, cudaStream_t reader);

 private:
  void free_dropped();

  const int ordinal_;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Owned<cudaMemPool_t, cudaMemPoolDestroy> pool_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Block>> dropped_;
};

}  // namespace dcp::gpu
