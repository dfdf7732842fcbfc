// Leaves ranges out of a run of numbers: steps, or the units that a loader reads them in. Pure arithmetic.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dcp/continuation.h"

namespace dcp::batch {

class KeptNumbers {
 public:
  // Keeps the numbers from 0 up to `count` that are in none of the ranges, which may overlap and be in any
  // order.
  KeptNumbers(std::int64_t count, std::vector<StepRange> skipped);

  std::int64_t size() const { return size_; }
  // The kept number with this index. For an index of size(), it is `count`.
  std::int64_t operator[](std::int64_t index) const;

 private:
  // From this index on, the numbers are greater than their indices by `shift`.
  struct Gap {
    std::int64_t index;
    std::int64_t shift;
  };

  std::int64_t size_;
  std::vector<Gap> gaps_;
};

// Throws UsageError for a range that is negative or runs backwards.
void check_step_ranges(std::span<const StepRange> ranges);

}  // namespace dcp::batch
