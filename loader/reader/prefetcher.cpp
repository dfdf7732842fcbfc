#include "reader/prefetcher.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "dcp/internal/stop_scope.h"
#include "dcp/internal/thread_budget.h"

namespace dcp::batch {
namespace {

using namespace std::chrono_literals;

// Tells a read that slept on storage from one that was slow for lack of a processor.
class BlockingWatch {
 public:
  bool has_blocked() const {
    return std::chrono::steady_clock::now() - start_ > 2ms && sleeps() > sleeps_before_;
  }

 private:
  static long sleeps() {
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
  }

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  long sleeps_before_ = sleeps();
};

// Linux may wake a thread on the core of the thread that woke it, and let it run first. The training thread
// would then stand still for a whole read. A batch thread never preempts on waking, and gets the same share
// of time.
void stop_preempting_on_wake_up() {
  const sched_param priority{};
  if (::sched_getscheduler(0) == SCHED_OTHER)
    ::pthread_setschedparam(::pthread_self(), SCHED_BATCH, &priority);
}

}  // namespace

Prefetcher::Prefetcher(Read read, std::int64_t size, Limits limits)
    : read_(std::move(read)), size_(size), limits_(limits) {
  const std::lock_guard lock(mutex_);
  blocks_ = limits.is_remote;
  add_threads(limits.threads);
}

Prefetcher::~Prefetcher() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  lock.unlock();
  room_made_.notify_all();
  cancel_reads_.request_stop();
  for (std::thread& thread : threads_) thread.join();
}

// Where the system refuses a thread, the others and the consumer do its share.
void Prefetcher::add_threads(int count) try {
  const int affordable = affordable_threads(count);
  if (affordable < count) limits_.threads = 0;
  for (int i = 0; i < affordable; ++i) threads_.emplace_back([this] { work(); });
} catch (const std::exception&) {
  limits_.threads = 0;
}

int Prefetcher::threads() const {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(threads_.size());
}

void Prefetcher::fill(std::int64_t number, std::unique_lock<std::mutex>& lock) {
  lock.unlock();
  const BlockingWatch watch;
  Slot result;
  try {
    result.unit = read_(number);
  } catch (...) {
    result.error = std::current_exception();
  }
  const bool blocked = watch.has_blocked();
  lock.lock();
  slots_[number - taken_] = std::move(result);
  if (number == taken_) filled_.notify_one();
  blocks_ = blocked || limits_.is_remote;
  // Room that no thread has claimed shows that they are all busy.
  if (blocked && has_room() && !stopping_ && limits_.threads > 0 && threads_.size() < kMaxAddedThreads) {
    limits_.depth = std::min(limits_.depth + 8, limits_.max_depth);
    add_threads(2);
  }
}

void Prefetcher::fill_next(std::unique_lock<std::mutex>& lock) {
  slots_.emplace_back();
  fill(taken_ + std::ssize(slots_) - 1, lock);
}

void Prefetcher::work() {
  stop_preempting_on_wake_up();
  const StopScope scope(cancel_reads_.get_token());
  std::unique_lock lock(mutex_);
  while (true) {
    room_made_.wait(lock, [&] { return stopping_ || has_room(); });
    if (stopping_) return;
    try {
      fill_next(lock);
    } catch (const std::bad_alloc&) {
      // There was no memory for a slot. The consumer reads from now on, and so meets the error if it lasts.
      has_lost_thread_ = true;
      filled_.notify_one();
      return;
    }
  }
}

Prefetcher::PrefetchUnit Prefetcher::take(const std::function<void()>& while_waiting) {
  std::unique_lock lock(mutex_);
  while (slots_.empty() || (!slots_.front().unit && !slots_.front().error)) {
    // Reading costs less than sleeping and being woken, unless reading sleeps too.
    if (has_room() && (threads_.empty() || has_lost_thread_ || !blocks_)) {
      fill_next(lock);
    } else if (filled_.wait_for(lock, 100ms) == std::cv_status::timeout && while_waiting) {
      lock.unlock();
      while_waiting();
      lock.lock();
    }
  }
  if (slots_.front().error && taken_ < retry_before_) fill(taken_, lock);
  if (slots_.front().error) {
    retry_before_ = taken_ + std::ssize(slots_);
    std::rethrow_exception(slots_.front().error);
  }
  PrefetchUnit unit = std::move(slots_.front().unit).value_or(PrefetchUnit());
  slots_.pop_front();
  ++taken_;
  // Waking a thread for each unit costs a tenth of a fast read, so one is woken for a few at a time.
  const std::int64_t room = limits_.depth - std::ssize(slots_);
  const bool wakes = blocks_ || room >= std::min<std::int64_t>(limits_.depth / 2, 6);
  lock.unlock();
  if (wakes) room_made_.notify_one();
  return unit;
}

}  // namespace dcp::batch
