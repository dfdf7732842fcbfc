// CheckedReader reads from a dataset's .idx or .bin file, and verifies the checksum of every block that a
// read touches. It copies the bytes first and checks the copy, so its result is right even if the file is
// being overwritten.
//
// A CheckedReader is an immutable value that may be copied, shared between threads and used after a fork.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "dcp/block_checksums.h"
#include "dcp/file_reader.h"

namespace dcp {

class CheckedReader {
 public:
  CheckedReader() = default;
  // If `checksums` is null, reads are not checked.
  CheckedReader(FileReader data, PairFile file, std::shared_ptr<const BlockChecksums> checksums)
      : data_(std::move(data)), file_(file), checksums_(std::move(checksums)) {}

  bool is_checked() const { return checksums_ != nullptr; }
  bool is_remote() const { return data_.remote_file() != nullptr; }
  // Returns whether the data file holds a file descriptor. The checksum file is not counted.
  bool holds_descriptor() const { return data_.holds_descriptor(); }

  // Fills `out`. A damaged block, or a range past the end, is an Error that names the file and the offset.
  void read(std::uint64_t offset_bytes, std::span<std::byte> out) const {
    if (is_remote()) return read_remote(offset_bytes, out);
    if (checksums_) return read_checked(offset_bytes, out);
    data_.read(offset_bytes, out);
  }

  template <typename T>
  T read(std::uint64_t offset_bytes) const {
    T value{};
    read(offset_bytes, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  // Prefetches the bytes that a read at this offset needs into the CPU cache.
  void prefetch(std::uint64_t offset_bytes) const {
    checksums_ ? prefetch_checked(offset_bytes) : data_.prefetch(offset_bytes);
  }

 private:
  void prefetch_checked(std::uint64_t offset_bytes) const;
  void check_range(std::uint64_t offset_bytes, std::size_t size_bytes) const;
  void read_checked(std::uint64_t offset_bytes, std::span<std::byte> out) const;
  void read_remote(std::uint64_t offset_bytes, std::span<std::byte> out) const;

  FileReader data_;
  PairFile file_ = PairFile::kBin;
  std::shared_ptr<const BlockChecksums> checksums_;
};

}  // namespace dcp
