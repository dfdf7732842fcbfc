// Memory for batches. A batch's memory comes back when its last copy goes, since fresh pages
// cost more than filling them. The pool is thread-safe, and its batches may outlive it.
#pragma once

#include <cstdint>
#include <memory>

#include "dcp/batch.h"

namespace dcp::batch {

class BatchPool {
 public:
  BatchPool();

  static std::uint64_t bytes_for(std::int64_t slots);
  // Gives a batch that has its shape all five spans, uninitialised.
  void allocate(Batch& batch) const;

 private:
  struct FreeList;

  std::shared_ptr<FreeList> free_list_;
};

}  // namespace dcp::batch
