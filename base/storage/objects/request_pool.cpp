#include "storage/objects/request_pool.h"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

#include "dcp/internal/thread_budget.h"
#include "storage/objects/per_process.h"

namespace dcp::objects {
namespace {

// With 100 ms for each request, this allows 2,500 requests a second.
constexpr std::size_t kMaxRequestThreads = 256;
constexpr std::chrono::seconds kMaxIdleTime{20};

class RequestPool {
 public:
  void submit(std::function<void()> task) {
    std::unique_lock lock(mutex_);
    if (queue_.size() >= idle_threads_ && threads_ < kMaxRequestThreads) add_thread();
    if (threads_ == 0) {
      lock.unlock();
      return task();
    }
    queue_.push_back(std::move(task));
    lock.unlock();
    has_task_.notify_one();
  }

 private:
  void add_thread() try {
    if (affordable_threads(1) == 0) return;
    std::thread([this] { work(); }).detach();
    ++threads_;
    ++idle_threads_;
  } catch (const std::system_error&) {
    return;  // The threads that exist take the task.
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (has_task_.wait_for(lock, kMaxIdleTime, [&] { return !queue_.empty(); })) {
      std::function<void()> task = std::move(queue_.front());
      queue_.pop_front();
      --idle_threads_;
      lock.unlock();
      task();
      task = nullptr;
      lock.lock();
      ++idle_threads_;
    }
    --idle_threads_;
    --threads_;
  }

  std::mutex mutex_;
  std::condition_variable has_task_;
  std::deque<std::function<void()>> queue_;
  std::size_t threads_ = 0;
  std::size_t idle_threads_ = 0;
};

}  // namespace

void submit_request(std::function<void()> task) { per_process<RequestPool>().submit(std::move(task)); }

}  // namespace dcp::objects
