#include "cache/resources.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "dcp/error.h"
#include "dcp/internal/thread_budget.h"
#include "dcp/internal/thread_team.h"

namespace dcp::index {

namespace fs = std::filesystem;

void run_on_threads(int threads, const std::function<void()>& work) {
  const int cores = usable_cores();
  ThreadTeam(threads == 0 ? cores : std::min(threads, cores)).run(work);
}

void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Error("the building of the index cache was stopped");
}

std::uint64_t memory_limit_bytes() {
  std::uint64_t least = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) * ::sysconf(_SC_PAGESIZE);
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && !line.contains(":memory:")) continue;
    const fs::path root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    for (fs::path group = fs::path(line.substr(line.rfind(':') + 1)).relative_path();;
         group = group.parent_path()) {
      std::ifstream file(root / group / (unified ? "memory.max" : "memory.limit_in_bytes"));
      if (std::uint64_t limit = 0; file >> limit) least = std::min(least, limit);
      if (group.empty()) break;
    }
  }
  return least;
}

std::uint64_t memory_budget_bytes(const DataOptions& options) {
  return options.memory_budget_bytes != 0 ? options.memory_budget_bytes : memory_limit_bytes() / 2;
}

bool is_writable(const std::string& directory) { return ::access(directory.c_str(), W_OK) == 0; }

std::optional<std::uint64_t> free_disk_bytes(const std::string& directory) {
  std::error_code error;
  const fs::space_info space = fs::space(directory, error);
  return error || space.capacity == 0 ? std::nullopt : std::optional(space.available);
}

}  // namespace dcp::index
