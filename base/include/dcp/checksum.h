// Checksums detect damage to stored data. Fingerprints are hashes that tell one file or job from another.
//
// Thread safety: the functions may run concurrently, and a Checksum is a plain value.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "dcp/file.h"

namespace dcp {

// The size of some bytes and their CRC-32, as gzip computes it. The checksums of adjacent ranges can be
// combined without reading the bytes again. So each thread, resumed run or merge computes only the checksum
// of its own range.
struct Checksum {
  std::uint64_t size_bytes = 0;
  std::uint32_t crc32 = 0;

  void append(std::span<const std::byte> bytes);
  void append(const Checksum& next);
  bool operator==(const Checksum&) const = default;
};

// Returns the XXH3-128 hash of the bytes, as 32 hexadecimal digits.
std::string fingerprint(std::span<const std::byte> bytes);
// Returns a fingerprint of a file that is too large to hash. It covers four evenly spaced blocks of 4 KiB,
// including the first and the last.
std::string sampled_fingerprint(const File& file);

}  // namespace dcp
