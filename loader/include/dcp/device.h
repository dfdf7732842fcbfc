// A Device makes batches outside host memory. To get one, call dcp::gpu::open_device() in dcp/gpu.h.
//
// Thread safety: any number of loaders and threads may share a Device.
#pragma once

#include <cstdint>
#include <vector>

#include "dcp/batch.h"

struct CUstream_st;

namespace dcp {

using Stream = CUstream_st*;  // A cudaStream_t. Null is the default stream.

namespace batch {
struct CompactBatch;
}

class Device {
 public:
  virtual ~Device() = default;

  // Returns the number of bytes that have been copied from the host so far.
  virtual std::uint64_t copied_bytes() const = 0;

  // Only the loader calls assemble() and hand_over(). assemble() starts making the batches, and does not
  // wait.
  virtual std::vector<Batch> assemble(std::vector<batch::CompactBatch> batches) = 0;
  // Makes `stream` wait until the batch is ready. The batch's memory is not reused until `stream` is done
  // with it.
  virtual void hand_over(const Batch& batch, Stream stream) = 0;
};

}  // namespace dcp
