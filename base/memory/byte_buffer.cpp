#include "dcp/internal/byte_buffer.h"

namespace dcp {

void ByteBuffer::shrink() {
  ByteBuffer large = std::move(*this);
  if (spare_ != nullptr) spare_->put(std::move(large));
}

void ByteBuffer::grow(std::size_t min_bytes) {
  if (spare_ != nullptr && min_bytes > kMaxKeptBytes && pages_.size() <= kMaxKeptBytes) {
    if (ByteBuffer large = spare_->take(); large.data() != nullptr) {
      large.append(text());
      swap(large);
      if (pages_.size() >= min_bytes) return;
    }
  }
  pages_.grow(min_bytes);
}

void SpareMemory::put(ByteBuffer buffer) {
  const std::scoped_lock lock(mutex_);
  if (bytes_ + buffer.pages_.size() > kMaxBytes) return;
  bytes_ += buffer.pages_.size();
  buffer.truncate(0);
  buffers_.push_back(std::move(buffer));
}

ByteBuffer SpareMemory::take() {
  const std::scoped_lock lock(mutex_);
  if (buffers_.empty()) return {};
  ByteBuffer buffer = std::move(buffers_.back());
  buffers_.pop_back();
  bytes_ -= buffer.pages_.size();
  return buffer;
}

}  // namespace dcp
