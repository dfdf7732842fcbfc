#include "loader/index/stamp.h"

#include <xxhash.h>

#include <algorithm>
#include <format>
#include <new>
#include <vector>

#include "dcp/checksum.h"
#include "dcp/error.h"

namespace dcp::index {
namespace {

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

}  // namespace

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
  return {status.size_bytes, status.modified_ns, hasher.hash()};
}

Stamp sampled_stamp_of(const File& file) {
  const FileStatus status = file.status();
  return {status.size_bytes, status.modified_ns, sampled_fingerprint(file)};
}

std::optional<File> open_recognised(const std::string& path, Stamp& stamp, StampOf* method) {
  std::optional<File> file = open_if_present(path);
  if (!file) return std::nullopt;
  const FileStatus status = file->status();
  if (stamp.looks_like(status)) return file;
  if (status.size_bytes != stamp.size_bytes || method(*file).hash != stamp.hash) return std::nullopt;
  stamp.modified_ns = status.modified_ns;
  return file;
}

bool recognise(const std::string& path, Stamp& stamp, StampOf* method) {
  const std::optional<FileStatus> status = file_status(path);
  return stamp.looks_like(status) ||
         (status && status->size_bytes == stamp.size_bytes && open_recognised(path, stamp, method));
}

}  // namespace dcp::index
