// Gives hits their steps and ranks. Each lookup reads index arrays from end to end, so hits wait here and are
// looked up together.
//
// Thread safety: one thread at a time may use a StepLookup.
#pragma once

#include <deque>
#include <vector>

#include "scan/scanner.h"

namespace dcp::finding {

class StepLookup {
 public:
  explicit StepLookup(const LoaderOptions& job);

  const TokenLocator& locator() const { return locator_; }
  bool empty() const { return waiting_.empty(); }
  // While it is full, no more hits may be added.
  bool is_full() const;
  void add(std::vector<ScannedHit> hits);
  // Returns the first waiting hits with their steps, or none if they should wait for more.
  std::vector<ScannedHit> take(bool is_scan_done);

 private:
  const TokenLocator locator_;
  const std::size_t max_hits_;  // In one lookup.
  std::deque<ScannedHit> waiting_;
  std::size_t waiting_bytes_ = 0;
  Clock::time_point next_lookup_;
};

}  // namespace dcp::finding
