#include "cache/set_lock.h"

#include <set>

#include "cache/resources.h"
#include "dcp/error.h"

namespace dcp::index {

std::list<FileLock> lock_sets(const Job& job, std::span<const SetRequest> sets) {
  // Each lock holds a descriptor. Sets past this many are built without one, which is right all the same.
  constexpr std::size_t kMaxLocks = 32;
  std::set<std::string> paths;  // In one order for everyone, so that no two builders wait for each other.
  for (const SetRequest& set : sets.first(std::min(sets.size(), kMaxLocks))) {
    try {
      create_directories(job.directory_of(set));
    } catch (const Error&) {
      continue;  // The build reports why the folder cannot be made.
    }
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
