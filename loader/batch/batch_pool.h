// Memory for batches of one shape. A batch's memory comes back when its last copy goes, since fresh pages
// cost more than filling them. The pool is thread-safe, and its batches may outlive it.
#pragma once

#include <cstdint>
#include <memory>

#include "dcp/batch.h"

namespace dcp::batch {

class BatchPool {
 public:
  BatchPool(std::int64_t rows, std::int64_t columns);

  std::uint64_t batch_bytes() const;
  // The arrays are uninitialised.
  Batch take() const;

 private:
  struct Shelf;

  std::int64_t rows_;
  std::int64_t columns_;
  std::size_t stride_;  // Elements from the start of one array to the next.
  std::shared_ptr<Shelf> shelf_;
};

}  // namespace dcp::batch
