#include "loader/batch/prefetcher.h"

#include <utility>

namespace dcp::batch {

Prefetcher::Prefetcher(Read read, std::int64_t size, int threads, std::int64_t depth)
    : read_(std::move(read)), size_(size), slots_(depth) {
  for (int i = 0; i < threads; ++i)
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
}

void Prefetcher::fill(std::int64_t number, std::unique_lock<std::mutex>& lock) {
  lock.unlock();
  Slot result;
  try {
    result.batch = read_(number);
  } catch (...) {
    result.error = std::current_exception();
  }
  lock.lock();
  slot_of(number) = std::move(result);
  if (number == taken_) filled_.notify_one();
}

void Prefetcher::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (room_made_.wait(lock, stop, [&] { return room() > 0; }) && !stop.stop_requested())
    fill(claimed_++, lock);
}

Batch Prefetcher::take() {
  std::unique_lock lock(mutex_);
  if (std::exchange(failed_, false)) fill(taken_, lock);
  Slot& slot = slot_of(taken_);
  while (!slot.batch && !slot.error) {
    // Reading costs less than sleeping and being woken.
    if (room() > 0) {
      fill(claimed_++, lock);
    } else {
      filled_.wait(lock);
    }
  }
  Slot result = std::exchange(slot, {});
  if (!result.batch) {
    failed_ = true;
    std::rethrow_exception(result.error);
  }
  ++taken_;
  lock.unlock();
  room_made_.notify_one();
  return std::move(*result.batch);
}

}  // namespace dcp::batch
