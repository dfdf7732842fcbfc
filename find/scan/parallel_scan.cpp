#include "scan/parallel_scan.h"

#include <ranges>

#include "dcp/internal/parallel.h"

namespace dcp::finding {
namespace {

constexpr std::size_t kMaxTaskHitBytes = 2 << 20;
constexpr std::size_t kMaxHeldHitBytes = 8 << 20;

}  // namespace

std::vector<ScannedHit> ParallelScan::run_round(int threads, Clock::time_point deadline) {
  next_task_ = 0;
  parallel_for(threads, [&](std::size_t) { work(deadline); });
  std::vector<ScannedHit> hits;
  for (; !tasks_.empty(); tasks_.pop_front()) {
    ScannedHits found = std::exchange(tasks_.front().found, {});
    hits.append_range(found.hits | std::views::as_rvalue);
    held_bytes_ -= found.memory_bytes;
    if (tasks_.front().scanner != nullptr) break;
  }
  return hits;
}

void ParallelScan::work(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  while (Task* const task = take_task()) {
    const std::size_t earlier_bytes = task->found.memory_bytes;
    lock.unlock();
    const bool is_done = task->scanner->scan(deadline, kMaxTaskHitBytes, task->found);
    lock.lock();
    held_bytes_ += task->found.memory_bytes - earlier_bytes;
    if (is_done) idle_scanners_.push_back(std::exchange(task->scanner, nullptr));
    if (Clock::now() > deadline) return;
  }
}

ParallelScan::Task* ParallelScan::take_task() {
  while (next_task_ < tasks_.size()) {
    if (Task& paused = tasks_[next_task_++]; paused.scanner != nullptr) return &paused;
  }
  if (held_bytes_ >= kMaxHeldHitBytes || !corpus_.has_more_parts()) return nullptr;
  CorpusPart part = corpus_.next_part();
  if (idle_scanners_.empty()) idle_scanners_.push_back(&scanners_.emplace_back(options_));
  Task& task = tasks_.emplace_back(idle_scanners_.back());
  idle_scanners_.pop_back();
  ++next_task_;
  task.scanner->start(std::move(part));
  return &task;
}

std::uint64_t ParallelScan::done_bytes() const {
  std::uint64_t bytes = 0;
  for (const Scanner& scanner : scanners_) bytes += scanner.done_bytes();
  return bytes;
}

std::vector<QueryCount> ParallelScan::counts() const {
  std::vector<QueryCount> totals(options_.queries.size());
  for (const Scanner& scanner : scanners_) {
    for (auto [total, count] : std::views::zip(totals, scanner.counts())) {
      total.hits += count.hits;
      total.documents += count.documents;
    }
  }
  return totals;
}

}  // namespace dcp::finding
