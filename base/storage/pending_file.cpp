#include <unistd.h>

#include <array>
#include <filesystem>
#include <format>
#include <random>

#include "dcp/file.h"
#include "dcp/internal/lease.h"

namespace dcp {
namespace {

std::string temporary_path(const std::string& path, const std::string& directory) {
  return std::format("{}/{}.{}.tmp", directory.empty() ? directory_of(path) : directory,
                     std::filesystem::path(path).filename().string(), unique_name());
}

}  // namespace

std::string unique_name() {
  std::random_device random;
  return std::format("{:08x}{:08x}", random(), random());
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

PendingFile::PendingFile(std::string path, const std::string& staging_directory)
    : path_(std::move(path)), file_(File::create(temporary_path(path_, staging_directory))) {}

PendingFile::~PendingFile() {
  std::error_code ignored;
  if (!published_) std::filesystem::remove(file_.path(), ignored);
}

void PendingFile::publish() {
  file_.sync();
  rename_file(file_.path(), path_);
  published_ = true;
}

bool PendingFile::publish_if_absent() {
  file_.sync();
  std::error_code error;
  std::filesystem::create_hard_link(file_.path(), path_, error);
  if (!error) return true;
  if (error == std::errc::file_exists) return false;
  // The filesystem has no hard links, or like sshfs does not say why one failed. Any other failure recurs.
  while (!File::open_if_exists(path_)) {
    try {
      const Lease lease(path_ + ".publishing");
      refresh_directory(directory_of(path_));
      if (File::open_if_exists(path_)) break;
      publish();
      return true;
    } catch (const LeaseHeld&) {
      std::this_thread::sleep_for(
          std::chrono::milliseconds(50));  // Its holder publishes, or its lease expires.
    }
  }
  return false;
}

void write_file_atomically(const std::string& path, std::string_view contents) {
  PendingFile pending(path);
  pending.file().write_at(0, std::as_bytes(std::span(contents)));
  pending.publish();
}

}  // namespace dcp
