// Turns SIGTERM and SIGINT into a request to stop, so that a job can store a checkpoint first. A second
// signal, or a few seconds without stopping, ends the process at once.
#pragma once

#include <atomic>

namespace dcp::tools {

const std::atomic<bool>& catch_stop_signals();
// Dies of the signal that was caught, if any, as shells and schedulers expect.
void reraise_stop_signal();

}  // namespace dcp::tools
