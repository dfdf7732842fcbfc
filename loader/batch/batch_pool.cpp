#include "loader/batch/batch_pool.h"

#include <hwy/aligned_allocator.h>

#include <mutex>
#include <new>
#include <vector>

namespace dcp::batch {
namespace {

using Block = hwy::AlignedFreeUniquePtr<std::byte[]>;

constexpr std::uint64_t kMostIdleBytes = 512 << 20;

}  // namespace

struct BatchPool::Shelf {
  std::mutex mutex;
  std::vector<Block> idle;  // The last returned is the likeliest to be in the processor's cache.
};

BatchPool::BatchPool(std::int64_t rows, std::int64_t columns)
    // The extra elements keep arrays of a power-of-two size out of each other's cache sets.
    : rows_(rows),
      columns_(columns),
      stride_((rows * columns + 7) / 8 * 8 + 72),
      shelf_(std::make_shared<Shelf>()) {}

std::uint64_t BatchPool::batch_bytes() const { return stride_ * (3 * sizeof(std::int64_t) + sizeof(float)); }

Batch BatchPool::take() const {
  struct Loan {
    Block block;
    std::weak_ptr<Shelf> home;
    std::size_t most_idle = 0;

    ~Loan() {
      const std::shared_ptr<Shelf> shelf = home.lock();
      if (!shelf) return;
      const std::lock_guard lock(shelf->mutex);
      if (shelf->idle.size() < most_idle) shelf->idle.push_back(std::move(block));
    }
  };
  auto loan = std::make_shared<Loan>();
  if (const std::lock_guard lock(shelf_->mutex); !shelf_->idle.empty()) {
    loan->block = std::move(shelf_->idle.back());
    shelf_->idle.pop_back();
  }
  if (!loan->block) loan->block = hwy::AllocateAligned<std::byte>(batch_bytes());
  if (!loan->block) throw std::bad_alloc();
  loan->home = shelf_;
  loan->most_idle = kMostIdleBytes / batch_bytes() + 1;

  const auto size = static_cast<std::size_t>(rows_ * columns_);
  auto* const integers = reinterpret_cast<std::int64_t*>(loan->block.get());
  return {.rows = rows_,
          .columns = columns_,
          .tokens = {integers, size},
          .labels = {integers + stride_, size},
          .loss_mask = {reinterpret_cast<float*>(integers + 3 * stride_), size},
          .position_ids = {integers + 2 * stride_, size},
          .memory = std::move(loan)};
}

}  // namespace dcp::batch
