// Loads a store's module when a URL is first used, and keeps one client for each bucket. It also keeps
// requests from overlapping a fork or the exit of the process, neither of which the stores' libraries
// survive.
//
// Thread safety: the functions may run concurrently.
#pragma once

#include <functional>
#include <string>

#include "storage/objects/object_client.h"
#include "storage/objects/object_stores.h"

namespace dcp::objects {

using Attempt = std::function<Reply(ObjectClient& client)>;

// Runs `attempt` with the bucket's client. Throws if the module cannot be loaded, or if the process is
// exiting.
Reply attempt_on(const ObjectStore& store, const std::string& bucket, const Timeouts& timeouts,
                 const Attempt& attempt);

bool is_process_exiting();

}  // namespace dcp::objects
