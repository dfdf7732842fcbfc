#include "loader/batch/handle_pool.h"

#include <sys/resource.h>

#include <algorithm>

namespace dcp::batch {

// A job has a loader for each split, and needs descriptors and mappings of its own. Linux allows a process
// 65,530 mappings by default, and a dataset takes five.
HandlePool::HandlePool() {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  unmapped_.most = std::clamp<rlim_t>(descriptors.rlim_cur / 8, 8, 8192);
  mapped_.most = 16384;
}

void HandlePool::keep(std::shared_ptr<const void> file, bool holds_descriptor) {
  const std::lock_guard lock(mutex_);
  Kind& kind = holds_descriptor ? unmapped_ : mapped_;
  if (kind.files.size() < kind.most) {
    kind.files.push_back(std::move(file));
  } else {
    // A blend visits its datasets in a cycle, for which dropping the least recently used is the worst choice.
    // The dropped file closes with the argument, outside the lock.
    kind.files[random_() % kind.most].swap(file);
  }
}

}  // namespace dcp::batch
