// Rerouting between GPUs, for RerouteOptions::transport (see docs/rerouting.md). The communicator is dcp's
// own, and so is the thread that calls NCCL, so that every wait can time out. The library is the
// libnccl.so.2 that the process has loaded, such as torch's, or else the one on the library path.
//
// Both functions are collective, and throw Error if the ranks do not meet within `timeout`. A process
// with several ranks needs NCCL_P2P_DIRECT_DISABLE=1, since one GPU cannot reach another's pool of memory.
#pragma once

#include <chrono>
#include <memory>

#include "dcp/rerouter.h"

struct ncclComm;

namespace dcp::gpu {

struct NcclOptions {
  int device = 0;
  std::chrono::milliseconds timeout = std::chrono::minutes(10);
};

std::shared_ptr<DeviceTransport> connect_nccl(HostGroup& group, const NcclOptions& options);
// Every rank of the job's communicator calls this. Those with one `color` reroute together, and `key` orders
// them as their HostGroup does. After a time-out, NCCL may still be using `parent`, so do not destroy it.
std::shared_ptr<DeviceTransport> split_nccl(ncclComm* parent, int color, int key, const NcclOptions& options);

}  // namespace dcp::gpu
