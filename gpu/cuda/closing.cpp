#include "cuda/closing.h"

#include <functional>
#include <future>
#include <system_error>
#include <thread>

#include "cuda/runtime.h"

namespace dcp::gpu {

void close_in_time(int ordinal, std::move_only_function<void()> close, std::chrono::milliseconds limit) try {
  std::packaged_task task([ordinal, close = std::move(close)] mutable {
    dedicate_thread_to(ordinal);
    close();
  });
  const std::future<void> closed = task.get_future();
  std::thread(std::move(task)).detach();
  closed.wait_for(limit);
} catch (const std::system_error&) {
  return;  // With no thread to be had, it is left for the end of the process.
}

}  // namespace dcp::gpu
