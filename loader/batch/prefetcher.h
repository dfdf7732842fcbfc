// Computes batches 0, 1, 2... ahead on its own threads, and hands them to one consumer in order.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "dcp/batch.h"

namespace dcp::batch {

class Prefetcher {
 public:
  using Read = std::function<Batch(std::int64_t)>;

  // `read` is called concurrently, at most `depth` batches ahead of the consumer.
  Prefetcher(Read read, std::int64_t size, int threads, std::int64_t depth);

  // The next of the `size` batches. If reading it threw, this throws, and the next call reads it again.
  Batch take();
  std::int64_t taken() const { return taken_; }

 private:
  struct Slot {
    std::optional<Batch> batch;
    std::exception_ptr error;
  };

  Slot& slot_of(std::int64_t number) { return slots_[number % slots_.size()]; }
  std::int64_t room() const { return std::min(size_, taken_ + std::ssize(slots_)) - claimed_; }
  // Unlocks while it reads.
  void fill(std::int64_t number, std::unique_lock<std::mutex>& lock);
  void work(const std::stop_token& stop);

  const Read read_;
  const std::int64_t size_;
  std::mutex mutex_;
  std::condition_variable_any room_made_;
  std::condition_variable filled_;
  std::vector<Slot> slots_;
  std::int64_t claimed_ = 0;
  std::int64_t taken_ = 0;
  bool failed_ = false;
  std::vector<std::jthread> threads_;  // Last, so that they stop before the rest is destroyed.
};

}  // namespace dcp::batch
