#include "nccl/device_thread.h"

#include <system_error>
#include <utility>

#include "cuda/runtime.h"
#include "dcp/error.h"

namespace dcp::gpu {

DeviceThread::DeviceThread(int ordinal) try
    : thread_([this, ordinal](const std::stop_token& stop) {
        dedicate_thread_to(ordinal);
        run_tasks(stop);
      }) {
} catch (const std::system_error& error) {
  throw Error(std::string("cannot start a thread for the GPU: ") + error.what() +
              ". Raise the limit on threads (ulimit -u)");
}

std::future<void> DeviceThread::submit(std::packaged_task<void()> task) {
  const std::lock_guard lock(mutex_);
  submitted_.notify_one();
  return tasks_.emplace_back(std::move(task)).get_future();
}

void DeviceThread::run_tasks(const std::stop_token& stop) {
  for (;;) {
    std::unique_lock lock(mutex_);
    if (!submitted_.wait(lock, stop, [&] { return !tasks_.empty(); })) return;
    std::packaged_task<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

}  // namespace dcp::gpu
