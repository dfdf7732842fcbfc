#include "loader/batch/handle_pool.h"

#include <sys/resource.h>

#include <algorithm>
#include <fstream>

namespace dcp::batch {

HandlePool::HandlePool(double share) {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  double mappings = 65530;  // Linux's default.
  std::ifstream("/proc/sys/vm/max_map_count") >> mappings;
  const auto bounded = [](double count) { return static_cast<std::size_t>(std::clamp(count, 8.0, 1e6)); };
  unmapped_.most = bounded(share / 2 * static_cast<double>(descriptors.rlim_cur));
  mapped_.most = bounded(share * mappings);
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
