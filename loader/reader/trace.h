// A Chrome trace, for Perfetto, in the file that DCP_TRACE names. Thread-safe.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "dcp/file.h"

namespace dcp::batch {

class Trace {
 public:
  using Clock = std::chrono::steady_clock;

  // Null if DCP_TRACE is not set. A process's loaders share one file. With several ranks, each has its own.
  static std::shared_ptr<Trace> from_environment(int rank, int world_size);

  Trace(const std::string& path, int rank);

  // A span on the calling thread, from `start` until now.
  void add(std::string_view name, std::string_view split, std::int64_t step, Clock::time_point start);
  // The file is valid JSON after every flush. A trace that cannot be written stops, and the job goes on.
  void flush() noexcept;

 private:
  void write_held() noexcept;

  const int rank_;
  std::mutex mutex_;
  File file_;
  std::uint64_t written_bytes_ = 0;
  std::string held_;
  bool failed_ = false;
};

}  // namespace dcp::batch
