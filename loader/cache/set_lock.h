// Lets one of the processes that want the same cache build it, where the filesystem has locks.
#pragma once

#include <list>
#include <span>

#include "dcp/file_lock.h"
#include "job/job.h"

namespace dcp::index {

// Waits for the sets' locks. They are held until the result is destroyed.
std::list<FileLock> lock_sets(const Job& job, std::span<const SetRequest> sets);

}  // namespace dcp::index
