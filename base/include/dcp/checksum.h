// Checksums of stored data, and fingerprints of whatever must be recognised again.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "dcp/file.h"

namespace dcp {

// The size and CRC-32 (as in gzip) of some bytes. Unlike a hash, those of adjacent pieces can be joined, so
// threads, resumed runs and merges each cover only their own part.
struct Checksum {
  std::uint64_t size_bytes = 0;
  std::uint32_t crc32 = 0;

  void append(std::span<const std::byte> bytes);
  void append(const Checksum& next);
  bool operator==(const Checksum&) const = default;
};

// XXH3-128, as 32 hexadecimal digits.
std::string fingerprint(std::span<const std::byte> bytes);
// That of four blocks of 4 KiB, evenly spaced from the start to the end, for a file too large to hash.
std::string sampled_fingerprint(const File& file);

}  // namespace dcp
