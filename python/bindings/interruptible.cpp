#include "python/bindings/interruptible.h"

#include <future>

#include "python/bindings/bindings.h"

namespace dcp::python {

void answer_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void run_interruptibly(const std::function<void(const std::atomic<bool>& stop)>& work,
                       const std::function<void()>& on_tick) {
  std::atomic<bool> stop = false;
  std::future<void> done = std::async(std::launch::async, [&] { work(stop); });
  const auto has_ended = [&] {
    const nb::gil_scoped_release release;
    return done.wait_for(kSignalInterval) == std::future_status::ready;
  };
  try {
    for (bool ended = false; !ended;) {
      ended = has_ended();
      answer_signals();
      on_tick();
    }
  } catch (...) {
    stop = true;
    const nb::gil_scoped_release release;
    done.wait();
    throw;
  }
  done.get();
}

}  // namespace dcp::python
