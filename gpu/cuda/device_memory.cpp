#include "cuda/device_memory.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "dcp/error.h"

namespace dcp::gpu {

DeviceMemory::DeviceMemory(int ordinal) : ordinal_(ordinal) {
  // The highest priority, so that a short kernel does not queue behind the model's.
  int highest = 0;
  check(cudaDeviceGetStreamPriorityRange(nullptr, &highest), "making a stream");
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, highest), "making a stream");
  stream_.reset(stream);

  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, ordinal};
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties), "making a memory pool");
  pool_.reset(pool);
  // Keep memory across the job's synchronizations, and never get it by waiting for the job's stream.
  std::uint64_t keep_all = UINT64_MAX;
  int never = 0;
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all), "making a memory pool");
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolReuseAllowInternalDependencies, &never),
        "making a memory pool");
}

DeviceMemory::~DeviceMemory() try {
  const OnDevice on(ordinal_);
  free_dropped();
} catch (const Error&) {
  return;  // The device has failed or the process is ending, and its memory goes with it.
}

std::shared_ptr<Block> DeviceMemory::allocate(std::size_t bytes) {
  auto block = std::make_unique<Block>();
  void* data = nullptr;
  check(cudaMallocFromPoolAsync(&data, std::max<std::size_t>(bytes, 1), pool_.get(), stream()),
        "allocating a batch");
  block->data = static_cast<std::byte*>(data);
  return {block.release(), [self = shared_from_this()](Block* dropped) {
            const std::lock_guard lock(self->mutex_);
            self->dropped_.emplace_back(dropped);
          }};
}

void DeviceMemory::lend(Block& block, cudaStream_t reader) {
  free_dropped();
  const std::lock_guard lock(mutex_);
  if (std::ranges::contains(block.readers, reader)) return;
  check(cudaStreamWaitEvent(reader, block.written.get(), 0), "handing a batch over");
  block.readers.push_back(reader);
}

void DeviceMemory::free_dropped() {
  std::unique_lock lock(mutex_);
  const std::vector<std::unique_ptr<Block>> blocks = std::exchange(dropped_, {});
  lock.unlock();
  for (const std::unique_ptr<Block>& block : blocks) {
    const cudaStream_t last = block->readers.size() == 1 ? block->readers.front() : stream();
    for (const cudaStream_t reader : block->readers) {
      if (reader != last) order(reader, last);
    }
    check(cudaFreeAsync(block->data, last), "freeing a batch");
  }
}

}  // namespace dcp::gpu
