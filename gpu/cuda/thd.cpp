#include <algorithm>
#include <bit>
#include <vector>

#include "cuda/runtime.h"
#include "cuda/work.h"
#include "dcp/gpu.h"

namespace dcp::gpu {
namespace {

void run(const parallel::ThdRule& rule, std::span<const TensorTask> tasks, int ordinal, Stream stream) {
  const OnDevice on(ordinal);
  while (!tasks.empty()) {
    const auto rows = static_cast<int>(std::min<std::size_t>(tasks.size(), PartitionWork::kMaxTensors));
    PartitionWork work{rule, {}};
    std::int64_t max_slots = rule.sequences + 1;  // Each offset is checked too.
    for (int row = 0; row < rows; ++row)
      max_slots = std::max(max_slots, (work.tasks[row] = tasks[row]).slots);
    check(launch(work, rows, tiles_for(max_slots), stream), "partitioning a pack");
    tasks = tasks.subspan(rows);
  }
}

}  // namespace

void thd_partitioned_indices(const ThdSplit& split, std::int32_t* indices, int ordinal, Stream stream) {
  const parallel::ThdRule rule = parallel::rule_of(split);
  const TensorTask task{nullptr, indices, rule.rank_tokens(), 1, sizeof *indices};
  run(rule, {&task, 1}, ordinal, stream);
}

void thd_partition(const ThdSplit& split, std::span<const ThdTensor> tensors, int ordinal, Stream stream) {
  const parallel::ThdRule rule = parallel::rule_of(split);
  std::vector<TensorTask> tasks;
  for (const auto& [whole, part, token_bytes, outer] : tensors) {
    // The widest unit to which every token is aligned.
    const std::uintptr_t bits =
        reinterpret_cast<std::uintptr_t>(whole) | reinterpret_cast<std::uintptr_t>(part) | token_bytes;
    const int unit_bytes = 1 << std::countr_zero(bits | 16);
    const std::int64_t token_units = token_bytes / unit_bytes;
    tasks.push_back({whole, part, outer * rule.rank_tokens() * token_units, token_units, unit_bytes});
  }
  run(rule, tasks, ordinal, stream);
}

}  // namespace dcp::gpu
