// An uninitialised array for random access: on huge pages when it is large, to spare the TLB.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>
#include <span>

namespace dcp::index {

template <typename T>
class LargeArray {
 public:
  explicit LargeArray(std::size_t size) : size_(size) {
    constexpr std::size_t kHugePage = 2 << 20;
    const std::size_t alignment = size * sizeof(T) >= 2 * kHugePage ? kHugePage : alignof(std::max_align_t);
    const std::size_t bytes = (size * sizeof(T) / alignment + 1) * alignment;
    data_.reset(static_cast<T*>(std::aligned_alloc(alignment, bytes)));
    if (!data_) throw std::bad_alloc();
    if (alignment == kHugePage) ::madvise(data_.get(), bytes, MADV_HUGEPAGE);
  }

  std::span<T> span() const { return {data_.get(), size_}; }

 private:
  struct Free {
    void operator()(T* data) const { std::free(data); }
  };

  std::unique_ptr<T, Free> data_;
  std::size_t size_;
};

}  // namespace dcp::index
