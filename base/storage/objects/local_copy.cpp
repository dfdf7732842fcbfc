#include "storage/objects/local_copy.h"

#include <format>

#include "dcp/file_lock.h"
#include "dcp/internal/stop_scope.h"
#include "dcp/staging_directory.h"
#include "storage/objects/object_file.h"

namespace dcp::objects {
namespace {

class LocalCopy final : public ObjectFile {
 public:
  LocalCopy(PinnedObject pinned, File copy) : ObjectFile(std::move(pinned)), copy_(std::move(copy)) {}

  bool is_remote() const override { return false; }
  std::size_t read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const override {
    return copy_.handle().read_at(offset_bytes, out);
  }
  void expect_sequential_reads() const override { copy_.expect_sequential_reads(); }
  MappedFile map() const override { return MappedFile(copy_); }

 private:
  const File copy_;
};

std::string receipt_path(const std::string& path) { return path + ".dcp-source"; }

// A receipt describes the copy as well as the object, because Megatron downloads to the same path without
// one.
std::string receipt_for(const PinnedObject& object, const File& copy) {
  const FileStatus local = copy.status();
  return std::format("1 {} {} {} {} {}\n", object.status.size_bytes, object.status.modified_ns,
                     local.size_bytes, local.modified_ns, local.inode);
}

std::optional<File> open_if_current(const PinnedObject& object, const std::string& path) {
  std::optional<File> copy = File::open_if_exists(path);
  if (copy && file_status(receipt_path(path)) && read_file(receipt_path(path)) == receipt_for(object, *copy))
    return copy;
  return std::nullopt;
}

File download_copy(const PinnedObject& object, const std::string& path) {
  const std::string directory = directory_of(path);
  create_directories(directory);
  // The node's other ranks wait here, and then find the copy.
  const FileLock lock(path + ".lock", FileLock::Wait::kYes, StopScope::token());
  if (std::optional<File> copy = open_if_current(object, path)) return std::move(*copy);

  StagingDirectory::remove_abandoned(directory);
  const StagingDirectory staging(directory);
  const std::string name = path.substr(directory.size() + 1);
  const ObjectFile source(object);
  source.expect_sequential_reads();
  storage_for(path).write_file_atomically(
      staging.path_of(name), object.status.size_bytes,
      [&](std::uint64_t offset_bytes, std::span<std::byte> out) { source.read_at(offset_bytes, out); });
  File copy = File::open(staging.path_of(name));
  staging.publish(name);
  write_file_atomically(receipt_path(path), receipt_for(object, copy));
  return copy;
}

}  // namespace

std::unique_ptr<FileHandle> open_local_copy(const PinnedObject& object, const std::string& path) {
  std::optional<File> copy = open_if_current(object, path);
  return std::make_unique<LocalCopy>(object, copy ? std::move(*copy) : download_copy(object, path));
}

}  // namespace dcp::objects
