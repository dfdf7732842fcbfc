// Long C++ calls that leave Python free to answer Ctrl-C.
#pragma once

#include <atomic>
#include <functional>
#include <stop_token>

#include "bindings/gil.h"

namespace dcp::python {

// Runs Python's signal handlers, and throws what they raise.
void answer_signals();

// Runs `work` on a thread of its own, without the GIL. The calling thread meanwhile answers signals and calls
// `on_tick`, for the last time after the work has ended. If either raises, `stop` is set, and the exception
// is passed on as soon as `work` has returned. If the system refuses the thread, the calling thread does the
// work, and signals wait for its end.
void run_interruptibly(const std::function<void(const std::atomic<bool>& stop)>& work,
                       const std::function<void()>& on_tick);

// The same for work that may not heed `stop` soon, such as a wait for storage. After a signal it goes on
// unattended until it does, so it must own all that it uses, and none of that may be Python's.
void run_detachable(std::move_only_function<void(std::stop_token stop)> work);

}  // namespace dcp::python
