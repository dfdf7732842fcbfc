#include "dcp/internal/heartbeat.h"

#include <condition_variable>
#include <mutex>

namespace dcp {

Heartbeat::Heartbeat(std::chrono::seconds period, std::function<void()> beat)
    : thread_([period, beat = std::move(beat)](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          try {
            if (sleep_unless_stopped(period, stop)) beat();
          } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next beat may succeed.
          }
        }
      }) {}

bool sleep_unless_stopped(std::chrono::milliseconds duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable woken;
  bool stopped = false;
  const std::stop_callback wake(stop, [&] {
    const std::lock_guard waking(mutex);
    stopped = true;
    woken.notify_one();
  });
  std::unique_lock sleeping(mutex);
  return !woken.wait_for(sleeping, duration, [&] { return stopped; });
}

}  // namespace dcp
