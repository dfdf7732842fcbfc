// Random access to a file: mapped where the system allows it, and through pread otherwise.
//
// A FileReader is an immutable value that may be copied, shared between threads and used after a fork.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "dcp/file.h"

namespace dcp {

enum class Access {
  kMapped,
  kMappedScattered,  // For small reads all over more data than memory holds: the system does not read around
                     // them.
  kPread,
};

class FileReader {
 public:
  FileReader() = default;
  FileReader(File file, Access access);

  // A mapped file holds no descriptor.
  bool holds_descriptor() const { return unmapped_ != nullptr; }

  // Fills `out`. A range past the end of the file is an Error.
  void read(std::uint64_t offset_bytes, std::span<std::byte> out) const {
    if (is_mapped(offset_bytes, out.size())) {
      if (scattered_ && out.size() > kLongReadBytes) request(offset_bytes, out.size());
      std::copy_n(mapped_.bytes().data() + offset_bytes, out.size(), out.data());
    } else {
      read_unmapped(offset_bytes, out);
    }
  }

  template <typename T>
  T read(std::uint64_t offset_bytes) const {
    T value{};
    read(offset_bytes, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  // Starts fetching mapped bytes into the processor's cache.
  void prefetch(std::uint64_t offset_bytes) const {
    if (is_mapped(offset_bytes, 1)) __builtin_prefetch(mapped_.bytes().data() + offset_bytes);
  }

 private:
  static constexpr std::size_t kLongReadBytes = 16 << 10;

  bool is_mapped(std::uint64_t offset_bytes, std::size_t size_bytes) const {
    return offset_bytes <= mapped_.bytes().size() && size_bytes <= mapped_.bytes().size() - offset_bytes;
  }
  // Has the system fetch a mapped range at once, in place of page by page.
  void request(std::uint64_t offset_bytes, std::size_t size_bytes) const;
  void read_unmapped(std::uint64_t offset_bytes, std::span<std::byte> out) const;

  std::string path_;
  MappedFile mapped_;
  bool scattered_ = false;
  std::shared_ptr<const File> unmapped_;
};

}  // namespace dcp
