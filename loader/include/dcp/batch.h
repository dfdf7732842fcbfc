// One rank's micro-batch. It owns its memory, so it stays valid after its loader is gone; copies share that
// memory. A Batch may move between threads.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

namespace dcp {

struct Batch {
  std::int64_t step = 0;  // Step 0 is Megatron's iteration 1.
  std::int64_t microbatch = 0;
  std::int64_t rows = 0;
  std::int64_t columns = 0;  // The sequence length over the context-parallel size.

  // Each is rows x columns, row after row, and starts on a 64-byte boundary.
  std::span<std::int64_t> tokens;
  std::span<std::int64_t> labels;
  std::span<float> loss_mask;
  std::span<std::int64_t> position_ids;

  std::shared_ptr<void> memory;
};

}  // namespace dcp
