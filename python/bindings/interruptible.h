// Long C++ calls that leave Python free to answer Ctrl-C.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>

namespace dcp::python {

// How long a waiting call goes without a look at Python's signals.
inline constexpr std::chrono::milliseconds kSignalInterval{20};

// Runs Python's signal handlers, and throws what they raise.
void answer_signals();

// Runs `work` on a thread of its own, without the GIL. The calling thread meanwhile answers signals and calls
// `on_tick`, for the last time after the work has ended. If either raises, `stop` is set, and the exception
// is passed on as soon as `work` has returned.
void run_interruptibly(const std::function<void(const std::atomic<bool>& stop)>& work,
                       const std::function<void()>& on_tick);

}  // namespace dcp::python
