#include "dcp/internal/objects/object_cache.h"

#include <pthread.h>

#include <mutex>
#include <ranges>
#include <vector>

#include "storage/objects/block_cache.h"
#include "storage/objects/requests.h"

namespace dcp {
namespace {

struct InstalledCaches {
  std::mutex mutex;
  std::vector<std::weak_ptr<const ObjectCache>> caches;
};

// It is never destroyed, since other threads may still read while the process exits.
InstalledCaches& installed_caches() {
  static InstalledCaches* const installed = [] {
    auto* const made = new InstalledCaches;
    static std::mutex& mutex = made->mutex;
    ::pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
    return made;
  }();
  return *installed;
}

}  // namespace

std::shared_ptr<const ObjectCache> ObjectCache::install(const std::string& directory,
                                                        std::set<std::string> copied_urls,
                                                        std::set<std::string> block_urls,
                                                        std::uint64_t block_bytes) {
  const auto cache =
      std::make_shared<ObjectCache>(absolute_path(directory), std::move(copied_urls), std::move(block_urls));
  if (block_bytes != 0) {
    create_directories(directory);
    // No bucket's name starts with a dot, so this cannot clash with a copy.
    cache->blocks = std::make_shared<const objects::BlockCache>(directory + "/.dcp-blocks", block_bytes);
  }
  InstalledCaches& installed = installed_caches();
  const std::lock_guard lock(installed.mutex);
  std::erase_if(installed.caches, [](const auto& each) { return each.expired(); });
  installed.caches.emplace_back(cache);
  return cache;
}

std::shared_ptr<const ObjectCache> ObjectCache::find(const std::string& url) {
  InstalledCaches& installed = installed_caches();
  const std::lock_guard lock(installed.mutex);
  for (const auto& each : installed.caches | std::views::reverse) {
    std::shared_ptr<const ObjectCache> cache = each.lock();
    if (cache && (cache->copied_urls.contains(url) || cache->block_urls.contains(url))) return cache;
  }
  return nullptr;
}

std::string ObjectCache::local_path(const std::string& directory, const std::string& url) {
  return directory + "/" + objects::bucket_and_key(url);
}

}  // namespace dcp
