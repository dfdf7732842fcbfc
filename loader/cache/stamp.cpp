#include "cache/stamp.h"

#include <xxhash.h>

#include <algorithm>
#include <format>
#include <new>
#include <vector>

#include "dcp/block_checksums.h"
#include "dcp/checksum.h"
#include "dcp/error.h"

namespace dcp::index {

std::optional<File> open_if_present(const std::string& path) {
  // Another builder may remove the file and put it back between any two calls.
  for (int attempt = 1;; ++attempt) {
    try {
      return File::open(path);
    } catch (const Error&) {
      if (!file_status(path)) return std::nullopt;
      if (attempt == 3) throw;
    }
  }
}

Hasher::Hasher() : state_(XXH3_createState(), XXH3_freeState) {
  if (!state_) throw std::bad_alloc();
  XXH3_128bits_reset(state_.get());
}

void Hasher::append(std::span<const std::byte> bytes) {
  XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
}

std::string Hasher::hash() const {
  const XXH128_hash_t digest = XXH3_128bits_digest(state_.get());
  return std::format("{:016x}{:016x}", digest.high64, digest.low64);
}

Stamp stamp_of(const File& file) {
  const FileStatus status = file.status();
  std::vector<std::byte> buffer(std::min<std::uint64_t>(status.size_bytes, 256 << 10));
  Hasher hasher;
  for (std::uint64_t done = 0; done < status.size_bytes; done += buffer.size()) {
    buffer.resize(std::min<std::uint64_t>(buffer.size(), status.size_bytes - done));
    file.read_at(done, buffer);
    hasher.append(buffer);
  }
  return {status.size_bytes, status.modified_ns, hasher.hash(), status.inode};
}

Stamp sampled_stamp_of(const File& file) {
  const FileStatus status = file.status();
  return {status.size_bytes, status.modified_ns, sampled_fingerprint(file), status.inode};
}

Stamp checksums_stamp_of(const std::string& prefix, std::optional<std::uint64_t> idx_bytes,
                         std::uint64_t bin_bytes) {
  const std::string path = checksums_path(prefix);
  const std::optional<File> file = file_status(path) ? open_if_present(path) : std::nullopt;
  if (!file) return {};
  const FileStatus status = file->status();
  const ChecksumHeader header = ChecksumHeader::read(*file);
  if (!header.describes(idx_bytes.value_or(header.idx.size_bytes), bin_bytes)) return {};
  return {status.size_bytes, status.modified_ns, header.identity, status.inode};
}

bool recognise(const std::string& path, Stamp& stamp, StampOf* method) {
  const std::optional<FileStatus> status = file_status(path);
  if (stamp.confirm(status)) return true;
  if (!status || status->size_bytes != stamp.size_bytes) return false;
  const std::optional<File> file = open_if_present(path);
  if (!file) return false;
  Stamp now = method(*file);
  if (now.size_bytes != stamp.size_bytes || now.hash != stamp.hash) return false;
  stamp = std::move(now);
  return true;
}

}  // namespace dcp::index
