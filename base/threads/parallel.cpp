#include "dcp/internal/parallel.h"

#include <tbb/parallel_for.h>
#include <tbb/task_group.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>

#include "dcp/internal/thread_team.h"

namespace dcp {

void in_parallel(std::uint64_t max_threads, const std::function<void()>& work) {
  if (!ThreadTeam::has_this_thread()) {
    return ThreadTeam(static_cast<int>(std::min<std::uint64_t>(max_threads, usable_cores()))).run(work);
  }
  tbb::task_group_context context(tbb::task_group_context::isolated);
  tbb::task_group(context).run_and_wait(work);
}

void in_parallel(const std::function<void()>& work) { in_parallel(UINT64_MAX, work); }

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::mutex mutex;
  std::atomic<std::size_t> first_failed = count;
  std::exception_ptr failure;
  const auto attempt = [&](std::size_t i) {
    try {
      if (i < first_failed) work(i);
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (i > first_failed) return;
      first_failed = i;
      failure = std::current_exception();
    }
  };
  in_parallel(count, [&] { tbb::parallel_for(std::size_t{0}, count, attempt, tbb::simple_partitioner()); });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace dcp
