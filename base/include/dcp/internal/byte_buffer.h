// A growing, page-aligned array of bytes that vector code may read and write a little past.
#pragma once

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "dcp/internal/huge_array.h"

namespace dcp {

class SpareMemory;

class ByteBuffer {
 public:
  static constexpr std::size_t kPadding = 128;

  ByteBuffer() = default;
  // When it gets large, it borrows from `spare`, which must outlive it.
  explicit ByteBuffer(SpareMemory& spare) : spare_(&spare) {}
  ByteBuffer(ByteBuffer&& other) noexcept : spare_(other.spare_) { swap(other); }
  ByteBuffer& operator=(ByteBuffer&& other) noexcept {
    swap(other);
    return *this;
  }

  char* data() { return pages_.data(); }
  std::size_t size() const { return size_; }
  std::string_view text() const { return {pages_.data(), size_}; }
  std::span<const std::byte> bytes() const { return std::as_bytes(std::span(text())); }

  // Adds `count` bytes for the caller to fill.
  std::span<std::byte> extend(std::size_t count) {
    if (size_ + count + kPadding > pages_.size()) grow(size_ + count + kPadding);
    return std::as_writable_bytes(std::span(data() + std::exchange(size_, size_ + count), count));
  }
  void append(std::string_view text) {
    std::ranges::copy(std::as_bytes(std::span(text)), extend(text.size()).begin());
  }
  void truncate(std::size_t size) { size_ = std::min(size_, size); }
  // Keeps the memory for the next use, unless something unusually long made it large.
  void clear() {
    if (pages_.size() > kMaxKeptBytes) shrink();
    size_ = 0;
  }

 private:
  friend class SpareMemory;
  static constexpr std::size_t kMaxKeptBytes = 2 << 20;

  void grow(std::size_t min_bytes);
  void shrink();
  void swap(ByteBuffer& other) noexcept {
    std::swap(pages_, other.pages_);
    std::swap(size_, other.size_);
  }

  Pages pages_;
  std::size_t size_ = 0;
  SpareMemory* spare_ = nullptr;
};

// A bounded store of the memory that large buffers gave up, which spares the next ones the zeroing of fresh
// pages. It may be shared between threads.
class SpareMemory {
 private:
  friend class ByteBuffer;
  static constexpr std::size_t kMaxBytes = 128 << 20;

  void put(ByteBuffer buffer);
  ByteBuffer take();

  std::mutex mutex_;
  std::vector<ByteBuffer> buffers_;
  std::size_t bytes_ = 0;
};

}  // namespace dcp
