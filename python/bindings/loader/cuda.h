// dcp::gpu where it was built, and otherwise a refusal that says what the build lacked.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "dcp/rerouter.h"
#include "dcp/thd.h"

namespace dcp::python {

inline Stream to_stream(std::uintptr_t handle) { return reinterpret_cast<Stream>(handle); }

std::shared_ptr<Device> open_device(int ordinal);
std::shared_ptr<DeviceTransport> connect_nccl(HostGroup& group, int ordinal,
                                              std::chrono::milliseconds timeout);
void thd_partitioned_indices(const ThdSplit& split, std::int32_t* indices, int ordinal, Stream stream);
void thd_partition(const ThdSplit& split, std::span<const ThdTensor> tensors, int ordinal, Stream stream);

}  // namespace dcp::python
