// A thread that runs tasks in order, with one device current. Thread-safe.
#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

namespace dcp::gpu {

class DeviceThread {
 public:
  // The destructor waits for every task, however long it takes.
  explicit DeviceThread(int ordinal);

  std::future<void> submit(std::packaged_task<void()> task);

 private:
  void run_tasks(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any submitted_;
  std::deque<std::packaged_task<void()>> tasks_;
  std::jthread thread_;
};

}  // namespace dcp::gpu
