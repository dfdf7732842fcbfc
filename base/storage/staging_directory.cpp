#include "dcp/staging_directory.h"

#include <unistd.h>

#include <charconv>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <format>
#include <set>

#include "dcp/storage.h"

namespace dcp {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSuffix = ".dcp-staging";
constexpr std::string_view kLockSuffix = ".dcp-staging.lock";
constexpr std::size_t kMaxSingleSyncs = 32;
constexpr std::chrono::hours kMaxIdleTime(6);

std::string host_tag() { return host_name() + "@"; }

// Process ids mean something only within one container of one host.
std::string process_space_tag() {
  return std::format("{}{:x}.", host_tag(), file_status("/proc/self/ns/pid").value_or(FileStatus{}).inode);
}

bool owner_has_exited(const std::string& name) {
  const std::string tag = process_space_tag();
  pid_t owner = 0;
  if (name.starts_with(tag)) std::from_chars(name.data() + tag.size(), name.data() + name.size(), owner);
  return owner > 0 && ::kill(owner, 0) != 0 && errno == ESRCH;
}

std::string new_path(const std::string& target) {
  create_directories(target);
  return std::format("{}/{}{}.{}{}", target, process_space_tag(), ::getpid(), unique_name(), kSuffix);
}

bool is_long_idle(const fs::path& folder) {
  const auto recent = [](const fs::path& path) {
    std::error_code gone;
    return fs::last_write_time(path, gone) > fs::file_time_type::clock::now() - kMaxIdleTime;
  };
  std::error_code gone;
  for (fs::directory_iterator entry(folder, gone), end; entry != end; entry.increment(gone)) {
    if (recent(entry->path())) return false;
  }
  return !recent(folder) && !recent(folder.string() + ".lock");
}

}  // namespace

StagingDirectory::StagingDirectory(const std::string& target)
    : target_(target), path_(new_path(target)), owner_lock_(path_ + ".lock") {
  create_directories(path_);
}

StagingDirectory::~StagingDirectory() { try_remove_tree(path_); }

bool StagingDirectory::link(const std::string& name, const std::string& existing) const try {
  link_file(existing, path_of(name));
  return true;
} catch (const StorageError&) {
  remove_file(path_of(name));  // NFS may report a failure for a link that it has made.
  return false;
}

void StagingDirectory::sync(std::span<const std::string> names) const {
  if (names.size() <= kMaxSingleSyncs) {
    for (const std::string& name : names) File::open(path_of(name)).sync();
  } else if (const File folder = File::open(path_); ::syncfs(folder.descriptor()) != 0) {
    throw Error(std::format("{}: cannot sync: {}", target_, std::generic_category().message(errno)));
  }
}

FileStatus StagingDirectory::publish(const std::string& name) const {
  const std::string staged = path_of(name);
  // Asked first, since another builder may replace the published file at once.
  const std::optional<FileStatus> status = file_status(staged);
  rename_file(staged, target_ + "/" + name);
  return status.value_or(FileStatus{});
}

void StagingDirectory::remove_abandoned(const std::string& target) {
  std::set<fs::path> folders;
  std::error_code ignored;
  for (fs::directory_iterator entry(target, ignored), end; entry != end; entry.increment(ignored)) {
    const std::string& path = entry->path().native();
    if (path.ends_with(kSuffix)) folders.insert(path);
    if (path.ends_with(kLockSuffix)) folders.insert(fs::path(path).replace_extension());
  }
  for (const fs::path& folder : folders) {
    // Locks may be per host or missing, so a free lock proves death only on the owner's own host.
    const std::string name = folder.filename();
    const bool presumed_dead = owner_has_exited(name) || is_long_idle(folder);
    if (!presumed_dead && !name.starts_with(host_tag())) continue;
    const FileLock lock(folder.string() + ".lock", FileLock::Wait::kNo);
    if (lock.state() == FileLock::State::kHeld ||
        (presumed_dead && lock.state() == FileLock::State::kUnavailable)) {
      try_remove_tree(folder);
    }
  }
}

}  // namespace dcp
