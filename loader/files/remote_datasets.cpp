#include "files/remote_datasets.h"

#include "dcp/block_checksums.h"
#include "dcp/loss_mask.h"
#include "dcp/storage.h"

namespace dcp::index {

std::shared_ptr<const ObjectCache> cache_remote_datasets(const Job& job) {
  const DataOptions& options = job.options;
  if (is_url(options.data_cache_path))
    throw UsageError("--data-cache-path must be a local folder, not a URL");
  std::set<std::string> copied;
  std::set<std::string> tokens;
  for (const SetRequest& set : job.sets) {
    for (const std::string& prefix : set.list.prefixes) {
      if (!is_url(prefix)) continue;
      // Building the indices reads all of a loss mask anyway, so that is copied too.
      const std::string mask = loss_mask_prefix(prefix);
      copied.insert(
          {prefix + ".idx", checksums_path(prefix), mask + ".idx", mask + ".bin", checksums_path(mask)});
      tokens.insert(prefix + ".bin");
    }
  }
  if (tokens.empty()) return nullptr;
  for (const std::string& url : tokens) {
    storage_for(url);                  // This refuses an unknown scheme.
    ObjectCache::local_path("", url);  // This refuses a malformed URL.
  }
  if (options.object_storage_cache_path.empty() || is_url(options.object_storage_cache_path))
    throw UsageError(
        *tokens.begin() +
        ": a dataset in object storage needs --object-storage-cache-path, a local folder for its .idx file");
  return ObjectCache::install(job.start.resolve(options.object_storage_cache_path), std::move(copied),
                              std::move(tokens), options.object_storage_cache_bytes);
}

}  // namespace dcp::index
