// A folder on local disk that holds what has been fetched from object storage. While an ObjectCache lives,
// opening one of its URLs goes through it. If several caches name a URL, the newest is used.
//
// Thread safety: a cache never changes, and the functions may run concurrently. They can be used after a
// fork.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>

namespace dcp {

namespace objects {
class BlockCache;
}

struct ObjectCache {
  // Returns the cache, which is in effect until the last copy of the pointer is dropped. With `block_bytes`
  // of 0, no blocks are cached.
  static std::shared_ptr<const ObjectCache> install(const std::string& directory,
                                                    std::set<std::string> copied_urls,
                                                    std::set<std::string> block_urls,
                                                    std::uint64_t block_bytes);
  // Returns null if no cache names the URL.
  static std::shared_ptr<const ObjectCache> find(const std::string& url);

  // Returns DIRECTORY/BUCKET/KEY, which is where Megatron keeps its copy of an object.
  static std::string local_path(const std::string& directory, const std::string& url);

  std::string directory;
  std::set<std::string> copied_urls;  // These objects are copied whole, and then read from their copies.
  std::set<std::string> block_urls;   // Of these objects, only the blocks that were read are kept.
  std::shared_ptr<const objects::BlockCache> blocks;
};

}  // namespace dcp
