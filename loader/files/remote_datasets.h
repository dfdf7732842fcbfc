// Decides which files of a job's datasets in object storage are kept on local disk.
#pragma once

#include <memory>

#include "dcp/internal/objects/object_cache.h"
#include "job/job.h"

namespace dcp::index {

// Returns null if all the job's datasets are local. Throws UsageError if it has no folder for the copies.
std::shared_ptr<const ObjectCache> cache_remote_datasets(const Job& job);

}  // namespace dcp::index
