// A zeroed array on huge pages, for tables that are probed at random: it spares TLB misses and page faults.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>

namespace dcp {

inline constexpr std::size_t kHugePageBytes = 2 << 20;

// Only a hint, for the whole huge pages within memory that is not touched yet.
inline void prefer_huge_pages(void* start, std::size_t bytes) {
  if (std::align(kHugePageBytes, kHugePageBytes, start, bytes) != nullptr) {
    ::madvise(start, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
  }
}

template <typename T>
class HugeArray {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  HugeArray() = default;
  // Pages take memory only once they are touched.
  explicit HugeArray(std::size_t size) : size_(size) {
    const std::size_t bytes = (size * sizeof(T) + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
    std::size_t mapped = bytes + kHugePageBytes;  // The surplus allows for alignment.
    void* start = ::mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    mapping_ = Mapping(start, Unmap{mapped});
    data_ = static_cast<T*>(std::align(kHugePageBytes, bytes, start, mapped));
    if (size * sizeof(T) > kHugePageBytes / 8) prefer_huge_pages(data_, bytes);
  }

  std::size_t size() const { return size_; }
  T* data() const { return data_; }
  T& operator[](std::size_t i) const { return data_[i]; }

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(void* start) const { ::munmap(start, bytes); }
  };
  using Mapping = std::unique_ptr<void, Unmap>;

  Mapping mapping_;
  T* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace dcp
