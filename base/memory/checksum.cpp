#include "dcp/checksum.h"

#include <isa-l/crc.h>
#include <xxhash.h>
#include <zlib.h>

#include <algorithm>
#include <format>
#include <vector>

#include "dcp/internal/read_batch.h"

namespace dcp {

void Checksum::append(std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  crc32 = crc32_gzip_refl(crc32, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  size_bytes += bytes.size();
}

void Checksum::append(const Checksum& next) {
  crc32 = static_cast<std::uint32_t>(crc32_combine(crc32, next.crc32, static_cast<z_off_t>(next.size_bytes)));
  size_bytes += next.size_bytes;
}

std::string fingerprint(std::span<const std::byte> bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return std::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string sampled_fingerprint(const File& file) {
  constexpr std::uint64_t kBlocks = 4;
  const std::uint64_t file_bytes = file.status().size_bytes;
  const std::uint64_t block_bytes = std::min<std::uint64_t>(file_bytes, 4096);
  return ReadBatch::run([&] {
    std::vector<std::byte> blocks(kBlocks * block_bytes);
    for (std::uint64_t i = 0; i < kBlocks; ++i) {
      const std::uint64_t offset_bytes = (file_bytes - block_bytes) * i / (kBlocks - 1);
      if (file.is_remote() && ReadBatch::defer(file, offset_bytes, block_bytes)) continue;
      file.read_at(offset_bytes, std::span(blocks).subspan(i * block_bytes, block_bytes));
    }
    return fingerprint(blocks);
  });
}

}  // namespace dcp
