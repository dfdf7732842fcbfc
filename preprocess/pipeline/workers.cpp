#include "pipeline/workers.h"

#include <tbb/task_arena.h>

#include "dcp/internal/thread_budget.h"

namespace dcp {

// Leases, checkpoints and the writing of files have threads too, in each lane.
Workers::Workers(const Job& job)
    : job_(job),
      wanted_count_(job.options.workers > 0 ? job.options.workers : usable_cores()),
      team_(wanted_count_, /*spare=*/8 + wanted_count_ / 2),
      workers_(team_.size()) {}

std::uint64_t Workers::ignored_token_count() const {
  std::uint64_t count = 0;
  for (const auto& worker : workers_) count += worker && worker->chat ? worker->chat->ignored_count() : 0;
  return count;
}

Worker& Workers::current() {
  std::unique_ptr<Worker>& worker = workers_.at(tbb::this_task_arena::current_thread_index());
  if (!worker) worker = std::make_unique<Worker>(job_, spare_memory_);
  return *worker;
}

}  // namespace dcp
