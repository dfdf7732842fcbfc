#include "python/bindings/interruptible.h"

#include <chrono>
#include <functional>
#include <future>
#include <thread>

#include "python/bindings/bindings.h"

namespace dcp::python {

namespace {

void wait_for(const std::future<void>& done, const std::function<void()>& on_tick) {
  for (bool ended = false; !ended;) {
    ended = without_gil(
        [&] { return done.wait_for(std::chrono::milliseconds(20)) == std::future_status::ready; });
    answer_signals();
    on_tick();
  }
}

}  // namespace

void answer_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void run_interruptibly(const std::function<void(const std::atomic<bool>& stop)>& work,
                       const std::function<void()>& on_tick) {
  std::atomic<bool> stop = false;
  std::future<void> done = std::async(std::launch::async, [&] { work(stop); });
  try {
    wait_for(done, on_tick);
  } catch (...) {
    stop = true;
    const nb::gil_scoped_release release;
    done.wait();
    throw;
  }
  done.get();
}

void run_abandonably(std::move_only_function<void(std::stop_token stop)> work) {
  std::packaged_task<void(std::stop_token)> task(std::move(work));
  std::future<void> done = task.get_future();
  std::stop_source stopper;
  std::thread(std::move(task), stopper.get_token()).detach();
  try {
    wait_for(done, [] {});
  } catch (...) {
    stopper.request_stop();
    throw;
  }
  done.get();
}

}  // namespace dcp::python
