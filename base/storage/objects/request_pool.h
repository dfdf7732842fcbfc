// The threads on which requests to object storage wait for their replies. All the readers in a process share
// them.
#pragma once

#include <functional>

namespace dcp::objects {

// Runs `task` on one of the threads, in the order of submission. The task must not throw. If the system has
// no thread to spare, the task runs before this returns. Any thread may call it.
void submit_request(std::function<void()> task);

}  // namespace dcp::objects
