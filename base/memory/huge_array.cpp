#include "dcp/internal/huge_array.h"

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <new>

namespace dcp {
namespace {

constexpr std::size_t kHugePageBytes = 2 << 20;

std::size_t in_huge_pages(std::size_t bytes) {
  return (bytes + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
}

std::span<char> checked(void* mapping, std::size_t bytes) {
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<char*>(mapping), bytes};
}

std::span<char> map(std::size_t bytes) {
  return checked(::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), bytes);
}

void unmap(std::span<char> bytes) {
  if (!bytes.empty()) ::munmap(bytes.data(), bytes.size());
}

}  // namespace

void prefer_huge_pages(void* start, std::size_t bytes) {
  if (std::align(kHugePageBytes, kHugePageBytes, start, bytes) != nullptr) {
    ::madvise(start, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
  }
}

Pages::Pages(std::size_t min_bytes) {
  if (min_bytes <= kHugePageBytes / 8) {
    bytes_ = map(std::max<std::size_t>(min_bytes, 1));
    return;
  }
  // Older kernels do not align a mapping to huge pages, so it is cut out of a longer one.
  const std::size_t bytes = in_huge_pages(min_bytes);
  const std::span<char> longer = map(bytes + kHugePageBytes);
  const auto address = reinterpret_cast<std::size_t>(longer.data());
  const std::size_t skipped = in_huge_pages(address) - address;
  unmap(longer.first(skipped));
  unmap(longer.subspan(skipped + bytes));
  bytes_ = longer.subspan(skipped, bytes);
  prefer_huge_pages(data(), bytes);
}

Pages::~Pages() { unmap(bytes_); }

void Pages::grow(std::size_t min_bytes) {
  constexpr std::size_t kFirstBytes = kHugePageBytes / 2;
  const std::size_t wanted = std::max(min_bytes, size() + size() / 2);
  const std::size_t bytes = wanted <= kFirstBytes ? kFirstBytes : in_huge_pages(wanted);
  bytes_ = bytes_.empty() ? map(bytes) : checked(::mremap(data(), size(), bytes, MREMAP_MAYMOVE), bytes);
  // All of it: advice on a part would split the mapping, which could then not be remapped.
  if (bytes > kHugePageBytes) ::madvise(data(), bytes, MADV_HUGEPAGE);
}

}  // namespace dcp
