// A pool of memory for batches. A batch's memory returns to the pool when its last copy is destroyed, because
// faulting in fresh pages takes longer than filling them. The pool is thread-safe, and its batches may
// outlive it.
#pragma once

#include <cstdint>
#include <memory>

#include "dcp/batch.h"

namespace dcp::batch {

class BatchPool {
 public:
  BatchPool();

  static std::uint64_t bytes_for(std::int64_t slots);
  // Allocates all five spans of a batch whose rows and columns are set. The memory is not initialized.
  void allocate(Batch& batch) const;

 private:
  struct FreeList;

  std::shared_ptr<FreeList> free_list_;
};

}  // namespace dcp::batch
