// Progress on standard error: a bar on a terminal, and a line now and then in a log.
#pragma once

#include <chrono>
#include <cstdint>

namespace dcp::tools {

class ProgressBar {
 public:
  // Processes that share a terminal must not draw over each other.
  explicit ProgressBar(bool owns_terminal = true);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // A total of 0 is unknown. Bytes that an earlier run did are left out of the rate.
  void update(std::uint64_t done_bytes, std::uint64_t total_bytes, std::uint64_t resumed_bytes = 0);
  // Removes the bar from the terminal until the next update, to make room for other output.
  void erase() const;

 private:
  using Clock = std::chrono::steady_clock;

  const bool redraws_;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point shown_ = start_;
};

}  // namespace dcp::tools
