#include "format/src/byte_buffer.h"

#include <sys/mman.h>

#include <new>

namespace dcp {

ByteBuffer::~ByteBuffer() {
  if (data_ != nullptr) ::munmap(data_, mapped_bytes_);
}

void ByteBuffer::shrink() {
  ByteBuffer large = std::move(*this);
  if (spare_ != nullptr) spare_->put(std::move(large));
}

void ByteBuffer::grow(std::size_t least_bytes) {
  if (spare_ != nullptr && least_bytes > kMostKeptBytes && mapped_bytes_ <= kMostKeptBytes) {
    if (ByteBuffer large = spare_->take(); large.data_ != nullptr) {
      large.append(text());
      swap(large);
      if (mapped_bytes_ >= least_bytes) return;
    }
  }
  constexpr std::size_t kSmallBytes = 1 << 20;  // Pages that are never touched cost nothing.
  constexpr std::size_t kHugePageBytes = 2 << 20;
  const std::size_t wanted = std::max(least_bytes, mapped_bytes_ + mapped_bytes_ / 2);
  const std::size_t size =
      wanted <= kSmallBytes ? kSmallBytes : (wanted / kHugePageBytes + 1) * kHugePageBytes;
  void* const mapping =
      data_ == nullptr ? ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                       : ::mremap(data_, mapped_bytes_, size, MREMAP_MAYMOVE);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  if (size > kHugePageBytes) ::madvise(mapping, size, MADV_HUGEPAGE);
  data_ = static_cast<char*>(mapping);
  mapped_bytes_ = size;
}

void SpareMemory::put(ByteBuffer buffer) {
  const std::scoped_lock lock(mutex_);
  if (bytes_ + buffer.mapped_bytes_ > kMostBytes) return;
  bytes_ += buffer.mapped_bytes_;
  buffer.truncate(0);
  buffers_.push_back(std::move(buffer));
}

ByteBuffer SpareMemory::take() {
  const std::scoped_lock lock(mutex_);
  if (buffers_.empty()) return {};
  ByteBuffer buffer = std::move(buffers_.back());
  buffers_.pop_back();
  bytes_ -= buffer.mapped_bytes_;
  return buffer;
}

}  // namespace dcp
