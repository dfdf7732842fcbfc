#include "cache/set_lock.h"

#include <filesystem>
#include <set>

#include "cache/resources.h"

namespace dcp::index {

std::list<FileLock> lock_sets(const Job& job, std::span<const SetRequest> sets) {
  // Each lock holds a descriptor. Sets past this many are built without one, which is right all the same.
  constexpr std::size_t kMaxLocks = 32;
  std::set<std::string> paths;  // In one order for everyone, so that no two builders wait for each other.
  for (const SetRequest& set : sets.first(std::min(sets.size(), kMaxLocks))) {
    std::error_code reported_when_building;
    std::filesystem::create_directories(job.directory_of(set), reported_when_building);
    paths.insert(job.record_path(set, Naming::k0_19) + ".lock");  // One lock serves both namings.
  }
  std::list<FileLock> locks;
  for (const std::string& path : paths) {
    locks.emplace_back(path, FileLock::Wait::kYes, job.options.stop);
    throw_if_stopped(job.options.stop);
  }
  return locks;
}

}  // namespace dcp::index
