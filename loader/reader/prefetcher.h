// Reads units 0, 1, 2... ahead on its own threads, and hands them to one consumer in order.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include "dcp/batch.h"

namespace dcp::batch {

class Prefetcher {
 public:
  using PrefetchUnit = std::vector<Batch>;
  using Read = std::function<PrefetchUnit(std::int64_t)>;

  // Threads that wait on storage cost no processor time, so more of them start, up to this many.
  static constexpr int kMaxAddedThreads = 32;

  struct Limits {
    int threads = 0;
    std::int64_t depth = 1;      // How far `read` may be ahead of the consumer.
    std::int64_t max_depth = 1;  // What that may grow to with more threads.
    bool is_remote =
        false;  // Every read may wait for a server, so the consumer leaves them all to the threads.
  };

  // `read` is called concurrently.
  Prefetcher(Read read, std::int64_t size, Limits limits);
  ~Prefetcher();

  // The next of the `size` units. If reading it threw, this throws, and the next call reads it again.
  PrefetchUnit take(const std::function<void()>& while_waiting = {});
  bool is_done() const { return taken_ == size_; }
  int threads() const;

 private:
  struct Slot {
    std::optional<PrefetchUnit> unit;
    std::exception_ptr error;
  };

  bool has_room() const { return std::ssize(slots_) < std::min(size_ - taken_, limits_.depth); }
  // Both unlock while they read.
  void fill(std::int64_t number, std::unique_lock<std::mutex>& lock);
  void fill_next(std::unique_lock<std::mutex>& lock);
  void work();
  void add_threads(int count);

  const Read read_;
  const std::int64_t size_;
  Limits limits_;
  mutable std::mutex mutex_;
  std::condition_variable room_made_;
  std::condition_variable filled_;
  std::deque<Slot> slots_;  // The claimed units, from the next to be taken on.
  std::int64_t taken_ = 0;
  std::int64_t retry_before_ = 0;  // Errors in units below this may have passed since.
  bool blocks_ = false;            // Whether the last read waited on storage.
  bool has_lost_thread_ = false;
  bool stopping_ = false;
  std::stop_source cancel_reads_;
  std::vector<std::thread> threads_;
};

}  // namespace dcp::batch
