#include <filesystem>
#include <format>

#include "dcp/file.h"
#include "dcp/internal/lease.h"
#include "dcp/storage.h"

namespace dcp {
namespace {

std::string temporary_path(const std::string& path, const std::string& directory) {
  return std::format("{}/{}.{}.tmp", directory.empty() ? directory_of(path) : directory,
                     std::filesystem::path(path).filename().string(), unique_name());
}

}  // namespace

PendingFile::PendingFile(std::string path, const std::string& staging_directory)
    : path_(std::move(path)), file_(File::create(temporary_path(path_, staging_directory))) {}

PendingFile::~PendingFile() {
  if (!published_) try_remove_tree(file_.path());
}

void PendingFile::publish() {
  file_.sync();
  rename_file(file_.path(), path_);
  published_ = true;
}

bool PendingFile::publish_if_absent() {
  file_.sync();
  try {
    link_file(file_.path(), path_);
    return true;
  } catch (const StorageError& error) {
    if (error.code() == std::errc::file_exists) return false;
  }
  // The filesystem has no hard links, or like sshfs does not say why one failed. Any other failure recurs.
  while (!File::open_if_exists(path_)) {
    try {
      const Lease lease(path_ + ".publishing");
      refresh_directory(directory_of(path_));
      if (File::open_if_exists(path_)) break;
      publish();
      return true;
    } catch (const LeaseHeld&) {
      // Either the holder publishes the file, or its lease expires.
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
  }
  return false;
}

}  // namespace dcp
