#include "bindings/loader/cuda.h"

#include "dcp/error.h"

#ifdef DCP_HAS_CUDA
#include "dcp/gpu.h"
#include "dcp/nccl.h"
#endif

namespace dcp::python {

#ifdef DCP_HAS_CUDA
std::shared_ptr<Device> open_device(int ordinal) { return gpu::open_device(ordinal); }

void thd_partitioned_indices(const ThdSplit& split, std::int32_t* indices, int ordinal, Stream stream) {
  gpu::thd_partitioned_indices(split, indices, ordinal, stream);
}

void thd_partition(const ThdSplit& split, std::span<const ThdTensor> tensors, int ordinal, Stream stream) {
  gpu::thd_partition(split, tensors, ordinal, stream);
}
#else
constexpr const char* kNoCuda =
    "this dcp_data was built without CUDA. Install it again with nvcc 12.5 or later on the PATH";

std::shared_ptr<Device> open_device(int) { throw UsageError(kNoCuda); }
void thd_partitioned_indices(const ThdSplit&, std::int32_t*, int, Stream) { throw UsageError(kNoCuda); }
void thd_partition(const ThdSplit&, std::span<const ThdTensor>, int, Stream) { throw UsageError(kNoCuda); }
#endif

#ifdef DCP_HAS_NCCL
std::shared_ptr<DeviceTransport> connect_nccl(HostGroup& group, int ordinal,
                                              std::chrono::milliseconds timeout) {
  return gpu::connect_nccl(group, {ordinal, timeout});
}
#else
std::shared_ptr<DeviceTransport> connect_nccl(HostGroup&, int, std::chrono::milliseconds) {
  throw UsageError(
      "this dcp_data was built without CUDA or nccl.h. Install it again with nvcc on the PATH and NCCL_HOME "
      "set");
}
#endif

}  // namespace dcp::python
