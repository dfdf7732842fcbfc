// Reads any range of a file: from a memory mapping where the system allows one, and otherwise with pread.
//
// If a mapped file is truncated, a read throws an Error, as it does with pread. To catch that case, mapping a
// file installs a handler for SIGBUS. The handler passes on every signal that a FileReader did not cause.
//
// Thread safety: a FileReader never changes. It may be copied, shared between threads and used after a fork.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "dcp/file.h"

namespace dcp {

// How a FileReader reads. A remote file is read with one request for each range, unless it is kResident.
enum class Access {
  kMapped,
  // Mapped without read-ahead. Use it for small reads all over data that does not fit in memory.
  kMappedScattered,
  kPread,
  // Mapped, and downloaded whole if it is remote. Use it for a small file that gets many tiny reads.
  kResident,
};

class FileReader {
 public:
  FileReader() = default;
  FileReader(File file, Access access);

  // A mapped file holds no descriptor, and neither does a remote one.
  bool holds_descriptor() const;
  // Returns the file if each read is a request to a server, and otherwise null.
  const File* remote_file() const { return remote_file_; }

  // Fills `out`. A range past the end of the file is an Error.
  void read(std::uint64_t offset_bytes, std::span<std::byte> out) const;

  template <typename T>
  T read(std::uint64_t offset_bytes) const {
    T value{};
    read(offset_bytes, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  // Starts loading the mapped bytes at this offset into the processor's cache.
  void prefetch(std::uint64_t offset_bytes) const {
    if (offset_bytes < mapped_.size()) __builtin_prefetch(mapped_.data() + offset_bytes);
  }

 private:
  struct Source;

  void read_unmapped(std::uint64_t offset_bytes, std::span<std::byte> out) const;

  std::shared_ptr<Source> source_;
  std::span<const std::byte> mapped_;
  const File* remote_file_ = nullptr;
};

}  // namespace dcp
