#include "batch/batch_pool.h"

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <mutex>
#include <new>
#include <vector>

namespace dcp::batch {
namespace {

constexpr std::uint64_t kMaxIdleBytes = 512 << 20;

// Elements from the start of one array to the next. The extra ones keep arrays of a power-of-two size out of
// each other's cache sets.
std::size_t stride_for(std::int64_t slots) { return (slots + 15) / 16 * 16 + 80; }

}  // namespace

struct BatchPool::FreeList {
  struct Block {
    hwy::AlignedFreeUniquePtr<std::byte[]> memory;
    std::uint64_t bytes = 0;
  };

  std::mutex mutex;
  std::vector<Block> idle;  // The last returned is the likeliest to be in the processor's cache.
  // Packs vary in size. New blocks fit them all, so that any block can be reused.
  std::uint64_t largest_bytes = 0;
};

BatchPool::BatchPool() : free_list_(std::make_shared<FreeList>()) {}

std::uint64_t BatchPool::bytes_for(std::int64_t slots) {
  return stride_for(slots) * (3 * sizeof(std::int64_t) + sizeof(float) + sizeof(bool));
}

void BatchPool::allocate(Batch& batch) const {
  struct PooledBlock {
    FreeList::Block block;
    std::weak_ptr<FreeList> home;

    ~PooledBlock() {
      const std::shared_ptr<FreeList> free_list = home.lock();
      if (!free_list) return;
      const std::lock_guard lock(free_list->mutex);
      if (block.memory && free_list->idle.size() <= kMaxIdleBytes / block.bytes)
        free_list->idle.push_back(std::move(block));
    }
  };
  auto pooled = std::make_shared<PooledBlock>();
  const auto size = static_cast<std::size_t>(batch.rows * batch.columns);
  std::unique_lock lock(free_list_->mutex);
  const std::uint64_t bytes = free_list_->largest_bytes =
      std::max(free_list_->largest_bytes, bytes_for(batch.rows * batch.columns));
  if (!free_list_->idle.empty()) {
    pooled->block = std::move(free_list_->idle.back());
    free_list_->idle.pop_back();
  }
  lock.unlock();
  if (pooled->block.bytes < bytes) pooled->block = {hwy::AllocateAligned<std::byte>(bytes), bytes};
  if (!pooled->block.memory) throw std::bad_alloc();
  pooled->home = free_list_;

  const std::size_t stride = stride_for(batch.rows * batch.columns);
  auto* const integers = reinterpret_cast<std::int64_t*>(pooled->block.memory.get());
  auto* const floats = reinterpret_cast<float*>(integers + 3 * stride);
  batch.tokens = {integers, size};
  batch.labels = {integers + stride, size};
  batch.position_ids = {integers + 2 * stride, size};
  batch.loss_mask = {floats, size};
  batch.padding_mask = {reinterpret_cast<bool*>(floats + stride), size};
  batch.memory = std::move(pooled);
}

}  // namespace dcp::batch
