// The checksums of the small blocks of a dataset's .idx and .bin files, in PREFIX.dcp/checksums (see
// docs/reference/formats.md). CheckedReader uses them to check each read.
//
// A BlockChecksums is an immutable value that may be copied, shared between threads and used after a fork.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "dcp/checksum.h"
#include "dcp/file_reader.h"

namespace dcp {

enum class PairFile { kIdx, kBin };

// An .idx file is read a few bytes at a time, so its blocks are smaller.
constexpr std::uint64_t block_bytes_of(PairFile file) { return file == PairFile::kIdx ? 128 : 1024; }

// The checksum of one block: CRC-32, as in gzip.
std::uint32_t crc32_of(std::span<const std::byte> bytes);

std::string checksums_path(const std::string& prefix);

// The header of a checksum file, which describes the .idx and .bin files as a whole.
struct ChecksumHeader {
  Checksum idx;
  Checksum bin;
  // A hash of the contents of both files, as 32 hexadecimal digits. Every copy of a dataset has the same one.
  std::string identity;

  // Reads the first 64 bytes. A damaged file, or one from a later release, is an Error.
  static ChecksumHeader read(const File& file);

  // Returns whether the files have the recorded sizes. A flipped bit never changes a size. So if the sizes
  // differ, and the .idx and .bin are consistent with each other, another tool has replaced the dataset.
  bool describes(std::uint64_t idx_bytes, std::uint64_t bin_bytes) const {
    return idx.size_bytes == idx_bytes && bin.size_bytes == bin_bytes;
  }
  bool operator==(const ChecksumHeader&) const = default;
};

class BlockChecksums {
 public:
  // Returns nothing if the dataset has no checksums, or if they belong to an earlier dataset with other file
  // sizes.
  static std::optional<BlockChecksums> find(const std::string& prefix, std::uint64_t idx_bytes,
                                            std::uint64_t bin_bytes, Access access = Access::kResident);
  // `file` reads checksums_path(prefix), and `header` comes from that file or from an earlier opening of it.
  // Only the data that `header` identifies passes check(), whatever is written over the files later.
  BlockChecksums(std::string prefix, ChecksumHeader header, FileReader file);

  const ChecksumHeader& header() const { return header_; }
  bool holds_descriptor() const { return file_.holds_descriptor(); }
  std::uint64_t size_of(PairFile file) const {
    return (file == PairFile::kIdx ? header_.idx : header_.bin).size_bytes;
  }
  std::string path_of(PairFile file) const { return prefix_ + (file == PairFile::kIdx ? ".idx" : ".bin"); }

  // Checks `blocks`, which are the bytes of `file` from `offset_bytes` on. They must start at a block
  // boundary, and end at a block boundary or at the end of the file. Throws an Error that names the damaged
  // file and the offset.
  void check(PairFile file, std::uint64_t offset_bytes, std::span<const std::byte> blocks) const;
  // Starts fetching the checksum for this offset into the processor's cache.
  void prefetch(PairFile file, std::uint64_t offset_bytes) const;
  // Reads the whole checksum file, and throws if any of it is damaged.
  void check_own_file() const;

 private:
  std::uint64_t first_group_of(PairFile file) const { return file == PairFile::kIdx ? 0 : first_bin_group_; }
  [[noreturn]] void fail_block(PairFile file, std::uint64_t block) const;

  std::string prefix_;
  ChecksumHeader header_;
  FileReader file_;
  std::uint32_t salt_;
  std::uint64_t first_bin_group_;
};

}  // namespace dcp
