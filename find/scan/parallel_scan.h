// Scans a corpus on all the threads of a team, in rounds, and hands the hits on in the corpus's order. A part
// that has found many hits pauses until the parts before it are done, which bounds the memory.
//
// Thread safety: one thread at a time may use a ParallelScan.
#pragma once

#include <deque>
#include <mutex>

#include "scan/scanner.h"

namespace dcp::finding {

class ParallelScan {
 public:
  // Both arguments must outlive the scan.
  ParallelScan(Corpus& corpus, const FindOptions& options) : corpus_(corpus), options_(options) {}

  bool is_done() const { return tasks_.empty() && !corpus_.has_more_parts(); }
  // Scans until the deadline at the latest. Returns the next hits whose turn has come.
  std::vector<ScannedHit> run_round(int threads, Clock::time_point deadline);

  std::uint64_t done_bytes() const;
  std::vector<QueryCount> counts() const;

 private:
  struct Task {
    Scanner* scanner = nullptr;  // It is null once the part is done.
    ScannedHits found = {};
  };

  void work(Clock::time_point deadline);
  // Returns null if there is nothing to do in this round. The caller holds the mutex.
  Task* take_task();

  Corpus& corpus_;
  const FindOptions& options_;
  std::mutex mutex_;
  std::deque<Scanner> scanners_;
  std::vector<Scanner*> idle_scanners_;
  std::deque<Task> tasks_;     // In the corpus's order.
  std::size_t next_task_ = 0;  // The tasks before it have had their turn in this round.
  std::size_t held_bytes_ = 0;
};

}  // namespace dcp::finding
