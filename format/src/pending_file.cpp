#include <fmt/core.h>

#include <filesystem>
#include <random>

#include "dcp/file.h"

namespace dcp {
namespace {

// Random, because process ids repeat across the hosts that share a filesystem.
std::string temporary_path(const std::string& path, const std::string& directory) {
  std::random_device random;
  return fmt::format("{}/{}.{:08x}{:08x}.tmp", directory.empty() ? directory_of(path) : directory,
                     std::filesystem::path(path).filename().string(), random(), random());
}

}  // namespace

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

void write_file_atomically(const std::string& path, std::string_view contents) {
  PendingFile pending(path);
  pending.file().write_at(0, std::as_bytes(std::span(contents)));
  pending.publish();
}

}  // namespace dcp
