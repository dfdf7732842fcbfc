// These functions make an NCCL transport for RerouteOptions::transport (see docs/guides/rerouting.md). dcp
// uses its own communicator and calls NCCL from its own thread, so that every wait can time out. It uses the
// libnccl.so.2 that the process has already loaded, such as torch's, or else the one on the library path.
//
// Every rank must make the call, which throws Error if the ranks do not meet within `timeout`. A process that
// runs several ranks needs NCCL_P2P_DIRECT_DISABLE=1, because one GPU cannot access another GPU's memory
// pool.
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
// Splits a communicator off the job's, whose ranks must all make this call. Ranks with the same `color`
// reroute together, and `key` must order them as their HostGroup does. After a timeout, do not destroy
// `parent`, because NCCL may still be using it.
std::shared_ptr<DeviceTransport> split_nccl(ncclComm* parent, int color, int key, const NcclOptions& options);

}  // namespace dcp::gpu
