#include "files/handle_pool.h"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <mutex>
#include <random>
#include <vector>

namespace dcp::batch {
namespace {

struct Kept {
  std::shared_ptr<const void> file;
  const HandlePool* pool = nullptr;
};

struct Budget {
  struct Kind {
    std::size_t max_files = 0;
    std::vector<Kept> files;
  };

  std::mutex mutex;
  Kind mapped;
  Kind unmapped;
  std::minstd_rand random;
};

// It is never destroyed, since other threads may still read while the process exits.
Budget& budget() {
  static Budget* const shared = [] {
    auto* const made = new Budget;
    static std::mutex& mutex = made->mutex;
    ::pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
    return made;
  }();
  return *shared;
}

// A blend visits its datasets in a cycle, for which dropping the least recently used is the worst choice.
// Dropping a file that is in use frees nothing, so a few draws look for one that is not.
Kept take_any(std::vector<Kept>& files, std::minstd_rand& random) {
  Kept* chosen = nullptr;
  for (int draw = 0; draw < 8 && (chosen == nullptr || chosen->file.use_count() > 1); ++draw)
    chosen = &files[random() % files.size()];
  std::swap(*chosen, files.back());
  Kept taken = std::move(files.back());
  files.pop_back();
  return taken;
}

template <typename Test>
void drop_if(const Test& test) {
  std::vector<Kept> dropped;  // They close after the lock is released.
  const std::lock_guard lock(budget().mutex);
  for (std::vector<Kept>* files : {&budget().mapped.files, &budget().unmapped.files}) {
    const auto chosen = std::ranges::partition(*files, [&](const Kept& kept) { return !test(kept); });
    std::ranges::move(chosen, std::back_inserter(dropped));
    files->erase(chosen.begin(), chosen.end());
  }
}

}  // namespace

HandlePool::HandlePool() {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  std::uint64_t mappings = 65530;  // Linux's default.
  if (std::uint64_t limit = 0; std::ifstream("/proc/sys/vm/max_map_count") >> limit) mappings = limit;
  const auto bounded = [](std::uint64_t count) { return std::clamp<std::uint64_t>(count, 8, 1'000'000); };
  const std::lock_guard lock(budget().mutex);
  budget().unmapped.max_files = bounded(descriptors.rlim_cur / 4);
  budget().mapped.max_files = bounded(mappings / 2);
}

HandlePool::~HandlePool() {
  drop_if([this](const Kept& kept) { return kept.pool == this; });
}

void HandlePool::keep(std::shared_ptr<const void> file, bool holds_descriptor) const {
  std::vector<Kept> dropped;  // They close after the lock is released.
  const std::lock_guard lock(budget().mutex);
  Budget::Kind& kind = holds_descriptor ? budget().unmapped : budget().mapped;
  while (kind.files.size() >= kind.max_files) dropped.push_back(take_any(kind.files, budget().random));
  kind.files.push_back({std::move(file), this});
}

void HandlePool::drop(const void* file) const {
  drop_if([&](const Kept& kept) { return kept.pool == this && kept.file.get() == file; });
}

}  // namespace dcp::batch
