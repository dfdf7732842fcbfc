// Lets one thread end another thread's waits for remote storage, which can otherwise last for minutes.
#pragma once

#include <stop_token>
#include <utility>

#include "dcp/error.h"

namespace dcp {

// While it lives, this thread's requests throw an Error once a stop is requested through the token.
class StopScope {
 public:
  explicit StopScope(std::stop_token stop) : stop_(std::move(stop)), outer_(std::exchange(current, this)) {}
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;
  ~StopScope() { current = outer_; }

  static std::stop_token token() { return current == nullptr ? std::stop_token() : current->stop_; }
  static void throw_if_stopped() {
    if (token().stop_requested()) throw Error("a request to object storage was cancelled");
  }

 private:
  static inline constinit thread_local const StopScope* current = nullptr;

  const std::stop_token stop_;
  const StopScope* const outer_;
};

}  // namespace dcp
