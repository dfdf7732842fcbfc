// A growing array of bytes that is not zeroed, and that vector code may read a little past.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>
#include <span>
#include <string_view>

namespace dcp {

class ByteBuffer {
 public:
  static constexpr std::size_t kPadding = 128;

  char* data() { return data_.get(); }
  std::size_t size() const { return size_; }
  std::string_view text() const { return {data_.get(), size_}; }
  std::span<const std::byte> bytes() const { return std::as_bytes(std::span(data_.get(), size_)); }

  // Adds `count` bytes for the caller to fill.
  std::span<std::byte> extend(std::size_t count) {
    if (!data_ || capacity_ - size_ < count) grow(size_ + count);
    size_ += count;
    return std::as_writable_bytes(std::span(data_.get() + size_ - count, count));
  }
  void append(std::string_view text) {
    std::ranges::copy(std::as_bytes(std::span(text)), extend(text.size()).begin());
  }
  void truncate(std::size_t size) { size_ = std::min(size_, size); }
  // Keeps the memory for the next use, unless an unusually long record made it large.
  void clear() {
    if (capacity_ > kMostKeptBytes) *this = {};
    size_ = 0;
  }

 private:
  static constexpr std::size_t kMostKeptBytes = 4 << 20;
  struct Free {
    void operator()(char* data) const { std::free(data); }
  };

  // realloc() moves a large block by remapping it, without a copy or new page faults.
  void grow(std::size_t least) {
    const std::size_t capacity = std::max(least, capacity_ + capacity_ / 2);
    char* const old = data_.release();
    char* const larger = static_cast<char*>(std::realloc(old, capacity + kPadding));
    data_.reset(larger != nullptr ? larger : old);
    if (larger == nullptr) throw std::bad_alloc();
    capacity_ = capacity;
  }

  std::unique_ptr<char, Free> data_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace dcp
