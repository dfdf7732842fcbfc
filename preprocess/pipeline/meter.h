// The lanes of a run report their progress to a Meter, which also tells them when to stop.
//
// Thread safety: all methods may run concurrently.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>

#include "dcp/preprocess.h"

namespace dcp {

// Adds its lifetime to a number of seconds.
class Stopwatch {
 public:
  explicit Stopwatch(double& seconds) : seconds_(seconds) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() {
    seconds_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  double& seconds_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

class Meter {
 public:
  Meter(const PreprocessOptions& options, PreprocessReport& report) : options_(options), report_(report) {}

  void add_done(std::uint64_t bytes, bool resumed = false) {
    const std::scoped_lock lock(mutex_);
    report_.progress.done_bytes += bytes;
    report_.progress.resumed_bytes += resumed ? bytes : 0;
    if (options_.on_progress) options_.on_progress(report_.progress);
  }
  void add_serial_seconds(double reading, double ordering) {
    const std::scoped_lock lock(mutex_);
    report_.serial_seconds.reading += reading;
    report_.serial_seconds.ordering += ordering;
  }

  void abort() { aborted_ = true; }
  bool should_stop() const { return aborted_ || (options_.stop != nullptr && *options_.stop); }
  void throw_if_stopped() const {
    if (should_stop()) throw Interrupted("interrupted; run the same command again to finish");
  }

 private:
  const PreprocessOptions& options_;
  PreprocessReport& report_;
  std::mutex mutex_;
  std::atomic<bool> aborted_ = false;
};

}  // namespace dcp
