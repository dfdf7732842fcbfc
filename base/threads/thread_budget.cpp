#include "dcp/internal/thread_budget.h"

#include <sys/resource.h>
#include <tbb/info.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>

namespace dcp {
namespace {

// A thread's stack, the 64 MB that malloc reserves for it, and up to 128 MB of buffers.
constexpr std::uint64_t kBytesPerThread = 256 << 20;

// `column` is the column of /proc/self/statm that counts against the limit, from 0.
std::uint64_t bytes_left(int resource, int column) {
  rlimit limit{};
  if (::getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return UINT64_MAX;
  std::ifstream usage("/proc/self/statm");
  std::uint64_t pages = 0;
  for (int i = 0; i <= column; ++i) usage >> pages;
  return limit.rlim_cur - std::min<std::uint64_t>(limit.rlim_cur, pages * ::sysconf(_SC_PAGESIZE));
}

}  // namespace

int usable_cores() {
  std::int64_t cores = tbb::info::default_concurrency();
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && quota > 0 && period > 0) {
    cores = std::min(cores, (quota + period - 1) / period);
  }
  return static_cast<int>(cores);
}

int affordable_threads(int wanted) {
  const std::uint64_t threads =
      std::min(bytes_left(RLIMIT_AS, 0), bytes_left(RLIMIT_DATA, 5)) / kBytesPerThread;
  // One share is for the threads that exist already.
  return static_cast<int>(std::min<std::uint64_t>(wanted, std::max<std::uint64_t>(threads, 1) - 1));
}

}  // namespace dcp
