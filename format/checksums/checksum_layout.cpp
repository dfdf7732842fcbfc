#include "checksums/checksum_layout.h"

#include <bit>
#include <format>

#include "dcp/error.h"

namespace dcp::checksum_layout {
namespace {

constexpr std::array<char, 8> kMagic = {'D', 'C', 'P', 'S', 'U', 'M', 'S', 0};
constexpr std::uint64_t kVersion = 1;

// Every version must keep `magic`, `version` and `own` in their places, so that a flipped bit in the version
// can be told from a later release.
struct StoredHeader {
  std::array<char, 8> magic = kMagic;
  std::uint32_t version = kVersion;
  std::uint32_t unused = 0;
  std::uint64_t idx_bytes = 0;
  std::uint64_t bin_bytes = 0;
  std::uint32_t idx_crc32 = 0;
  std::uint32_t bin_crc32 = 0;
  std::array<std::uint8_t, 16> identity = {};
  std::uint32_t unused_too = 0;
  std::uint32_t own = 0;

  std::uint32_t expected_own() const {
    return crc32_of(std::as_bytes(std::span(this, 1)).first(kHeaderBytes - sizeof(own)));
  }
};
static_assert(sizeof(StoredHeader) == kHeaderBytes);

std::uint32_t hexadecimal(const std::string& digits) {
  return static_cast<std::uint32_t>(std::stoul(digits, nullptr, 16));
}

}  // namespace

std::uint32_t Group::expected_own(std::uint32_t salt, std::uint64_t number) const {
  return crc32_of(std::as_bytes(std::span(blocks))) ^ salt ^ static_cast<std::uint32_t>(number);
}

std::uint32_t salt_of(const ChecksumHeader& header) { return hexadecimal(header.identity.substr(0, 8)); }

std::array<std::byte, kHeaderBytes> encode(const ChecksumHeader& header) {
  StoredHeader stored{.idx_bytes = header.idx.size_bytes,
                      .bin_bytes = header.bin.size_bytes,
                      .idx_crc32 = header.idx.crc32,
                      .bin_crc32 = header.bin.crc32};
  for (std::size_t i = 0; i < stored.identity.size(); ++i)
    stored.identity[i] = static_cast<std::uint8_t>(hexadecimal(header.identity.substr(2 * i, 2)));
  stored.own = stored.expected_own();
  return std::bit_cast<std::array<std::byte, kHeaderBytes>>(stored);
}

std::expected<ChecksumHeader, std::string> decode(const File& file) {
  const std::uint64_t file_bytes = file.status().size_bytes;
  if (file_bytes < kHeaderBytes)
    return std::unexpected(std::format("it has {} bytes, but its header needs {}", file_bytes, kHeaderBytes));
  StoredHeader stored;
  file.read_at(0, std::as_writable_bytes(std::span(&stored, 1)));
  if (stored.magic != kMagic || stored.own != stored.expected_own())
    return std::unexpected(std::format("its header, bytes 0 to {}, is not as written", kHeaderBytes - 1));
  if (stored.version != kVersion) {
    throw Error(std::format("{}: the checksums have version {}, and this dcp reads version {}. Upgrade dcp",
                            file.path(), stored.version, kVersion));
  }
  ChecksumHeader header{{stored.idx_bytes, stored.idx_crc32}, {stored.bin_bytes, stored.bin_crc32}, {}};
  for (const std::uint8_t byte : stored.identity) header.identity += std::format("{:02x}", byte);
  if (const std::uint64_t needed = group_at(group_count(header)); file_bytes != needed)
    return std::unexpected(std::format("it has {} bytes, but its header describes {}", file_bytes, needed));
  return header;
}

}  // namespace dcp::checksum_layout
