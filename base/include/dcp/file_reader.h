// Random access to a file: mapped where the system allows it, and through pread otherwise.
//
// A mapped file that is cut gives an Error, as it does under pread. For that, mapping a file installs a
// handler for SIGBUS, which passes on every signal that a FileReader did not cause.
//
// A FileReader is an immutable value that may be copied, shared between threads and used after a fork.
#pragma once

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
  bool holds_descriptor() const;

  // Fills `out`. A range past the end of the file is an Error.
  void read(std::uint64_t offset_bytes, std::span<std::byte> out) const;

  template <typename T>
  T read(std::uint64_t offset_bytes) const {
    T value{};
    read(offset_bytes, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  // Starts fetching mapped bytes into the processor's cache.
  void prefetch(std::uint64_t offset_bytes) const {
    if (offset_bytes < mapped_.size()) __builtin_prefetch(mapped_.data() + offset_bytes);
  }

 private:
  struct Source;

  void read_unmapped(std::uint64_t offset_bytes, std::span<std::byte> out) const;

  std::shared_ptr<Source> source_;
  std::span<const std::byte> mapped_;
};

}  // namespace dcp
