#include "dcp/storage.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <format>
#include <utility>

#include "storage/object_storage.h"
#include "storage/objects/object_stores.h"
#include "storage/posix_storage.h"

namespace dcp {
namespace {

constinit std::atomic<const StorageMount*> newest_mount = nullptr;

std::string_view remedy_for(std::error_code code) {
  const bool is_full = code.value() == ENOSPC || code.value() == EDQUOT;
  return is_full ? ". Free some space and run the command again" : "";
}

// To add a store, return it here for its scheme. The message leaves out the rest of the URL, since that may
// hold a password or a signature.
Storage& storage_for_scheme(std::string_view scheme) {
  if (objects::store_of(scheme) != nullptr) return object_storage();
  throw UsageError(std::format(
      "{}:// paths are not supported. Use an s3:// or gs:// URL, or copy or mount the data first", scheme));
}

}  // namespace

StorageError::StorageError(const std::string& path, std::string_view action, std::error_code code)
    : Error(std::format("{}: cannot {}: {}{}", path, action, code.message(), remedy_for(code))),
      code_(code) {}

void Storage::write_file_atomically(const std::string& path, std::uint64_t size_bytes,
                                    const ContentReader& read_content) {
  constexpr std::uint64_t kChunkBytes = 4 << 20;
  PendingFile pending(path);
  std::vector<std::byte> chunk;
  for (std::uint64_t done = 0; done < size_bytes; done += chunk.size()) {
    chunk.resize(std::min(kChunkBytes, size_bytes - done));
    read_content(done, chunk);
    pending.file().write_at(done, chunk);
  }
  pending.publish();
}

Storage& storage_for(std::string_view path) {
  for (const StorageMount* mount = newest_mount; mount != nullptr; mount = mount->previous_) {
    if (path.starts_with(mount->prefix_)) return mount->storage_;
  }
  return is_url(path) ? storage_for_scheme(path.substr(0, path.find(':'))) : posix_storage();
}

StorageMount::StorageMount(std::string prefix, Storage& storage)
    : prefix_(std::move(prefix)), storage_(storage), previous_(newest_mount) {
  newest_mount = this;
}

StorageMount::~StorageMount() { newest_mount = previous_; }

}  // namespace dcp
