#include "bindings/interruptible.h"

#include <chrono>
#include <functional>
#include <future>
#include <thread>

#include "bindings/bindings.h"

namespace dcp::python {

namespace {

void wait_for(const std::future<void>& done, const std::function<void()>& on_tick) {
  for (bool ended = false; !ended;) {
    ended = without_gil([&] {
      const std::future_status status = done.wait_for(std::chrono::milliseconds(20));
      if (status == std::future_status::deferred) done.wait();
      return status != std::future_status::timeout;
    });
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
  std::future<void> done = std::async(std::launch::async | std::launch::deferred, [&] { work(stop); });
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

void run_detachable(std::move_only_function<void(std::stop_token stop)> work) {
  const auto task = std::make_shared<std::packaged_task<void(std::stop_token)>>(std::move(work));
  std::future<void> done = task->get_future();
  std::stop_source stopper;
  const auto run = [task, stop = stopper.get_token()] { (*task)(stop); };
  try {
    std::thread(run).detach();
  } catch (const std::system_error&) {
    without_gil(run);
  }
  try {
    wait_for(done, [] {});
  } catch (...) {
    stopper.request_stop();
    throw;
  }
  done.get();
}

}  // namespace dcp::python
