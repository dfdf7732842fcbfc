#include "format/src/byte_buffer.h"

#include <sys/mman.h>

#include <new>

namespace dcp {

ByteBuffer::~ByteBuffer() {
  if (data_ != nullptr) ::munmap(data_, mapped_bytes_);
}

void ByteBuffer::grow(std::size_t least_bytes) {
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

}  // namespace dcp
