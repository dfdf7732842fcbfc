// These functions make batches on a CUDA device (see docs/guides/gpu.md). Link dcp::gpu. This header needs no
// CUDA headers. A CUDA failure is thrown as Error.
//
// Thread safety: every function may run concurrently. If the calling thread has a current device, it is left
// unchanged.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "dcp/device.h"
#include "dcp/thd.h"

namespace dcp::gpu {

// Opens a GPU for LoaderOptions::device. The Device has its own stream, pinned buffers and memory pool.
std::shared_ptr<Device> open_device(int ordinal);

// These functions work like those in dcp/thd.h, but the offsets and all the tensors are on the GPU. They
// queue their work on `stream` and do not wait, so wrong offsets fail an assertion in the kernel, as in
// TransformerEngine.
void thd_partitioned_indices(const ThdSplit& split, std::int32_t* indices, int ordinal, Stream stream);
void thd_partition(const ThdSplit& split, std::span<const ThdTensor> tensors, int ordinal, Stream stream);

}  // namespace dcp::gpu
