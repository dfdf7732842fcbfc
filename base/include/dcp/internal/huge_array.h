// Zeroed, page-aligned memory, which takes room only where it is touched. When it is large it is on huge
// pages, which spares TLB misses and page faults.
#pragma once

#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

namespace dcp {

// Only a hint, for the whole huge pages within memory that is not touched yet.
void prefer_huge_pages(void* start, std::size_t bytes);

class Pages {
 public:
  Pages() = default;
  // For memory that will be used all over.
  explicit Pages(std::size_t min_bytes);
  Pages(Pages&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Pages& operator=(Pages&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Pages();

  char* data() const { return bytes_.data(); }
  std::size_t size() const { return bytes_.size(); }
  // For memory that is filled from the front. The contents stay, and may move, but are not copied.
  void grow(std::size_t min_bytes);

 private:
  std::span<char> bytes_;
};

template <typename T>
class HugeArray {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  HugeArray() = default;
  explicit HugeArray(std::size_t size) : pages_(size * sizeof(T)), size_(size) {}

  std::size_t size() const { return size_; }
  T* data() const { return reinterpret_cast<T*>(pages_.data()); }
  T& operator[](std::size_t i) const { return data()[i]; }
  std::span<T> span() const { return {data(), size_}; }

 private:
  Pages pages_;
  std::size_t size_ = 0;
};

}  // namespace dcp
