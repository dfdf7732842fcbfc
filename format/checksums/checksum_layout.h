// Where things are in PREFIX.dcp/checksums, for its reader and its writer (see docs/reference/formats.md).
#pragma once

#include <array>
#include <cstdint>
#include <expected>
#include <span>
#include <string>

#include "dcp/block_checksums.h"

namespace dcp::checksum_layout {

inline constexpr std::uint64_t kHeaderBytes = 64;
inline constexpr std::uint64_t kGroupBlocks = 15;

// A group fills one cache line, and has a checksum of its own so that damage to it is not blamed on the data.
struct Group {
  std::array<std::uint32_t, kGroupBlocks> blocks = {};
  std::uint32_t own = 0;

  // What `own` must be in the group that has this number in the file.
  std::uint32_t expected_own(std::uint32_t salt, std::uint64_t number) const;
};
static_assert(sizeof(Group) == 64);

constexpr std::uint64_t block_count(PairFile file, std::uint64_t size_bytes) {
  return size_bytes / block_bytes_of(file) + (size_bytes % block_bytes_of(file) != 0 ? 1 : 0);
}
constexpr std::uint64_t group_count(PairFile file, std::uint64_t size_bytes) {
  return (block_count(file, size_bytes) + kGroupBlocks - 1) / kGroupBlocks;
}
constexpr std::uint64_t group_at(std::uint64_t number) { return kHeaderBytes + number * sizeof(Group); }
inline std::uint64_t group_count(const ChecksumHeader& header) {
  return group_count(PairFile::kIdx, header.idx.size_bytes) +
         group_count(PairFile::kBin, header.bin.size_bytes);
}

// Every stored checksum is XORed with this, so another dataset's checksums never pass for this one's.
std::uint32_t salt_of(const ChecksumHeader& header);

std::array<std::byte, kHeaderBytes> encode(const ChecksumHeader& header);
// The header, or how it is damaged. Throws for a file from a later release.
std::expected<ChecksumHeader, std::string> decode(const File& file);

}  // namespace dcp::checksum_layout
