// A thread that shows other processes that this one is alive.
#pragma once

#include <chrono>
#include <functional>
#include <thread>

namespace dcp {

class Heartbeat {
 public:
  // Calls `beat` once every `period` until it is destroyed. A beat that throws is only missed. Throws
  // std::system_error if the system refuses the thread.
  Heartbeat(std::chrono::seconds period, std::function<void()> beat);

 private:
  std::jthread thread_;
};

// Returns false if the sleep was cut short by `stop`.
bool sleep_unless_stopped(std::chrono::milliseconds duration, const std::stop_token& stop);

}  // namespace dcp
