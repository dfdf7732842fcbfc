// The only code that needs nvcc.
#undef NDEBUG  // A kernel has no other way to refuse its input without making the host wait.
#include <cassert>

#include "cuda/work.h"

namespace dcp::gpu {

template <typename Work>
__global__ void __launch_bounds__(kBlockThreads) run(const __grid_constant__ Work work) {
  const bool valid =
      work({std::int64_t{blockIdx.x} * kTileSlots + threadIdx.x, static_cast<int>(blockIdx.y)});
  assert(valid && "dcp: cu_seqlens must rise from 0 to the tokens' count, in multiples of 2 x cp_size");
}

template <typename Work>
cudaError_t launch(const Work& work, int rows, unsigned tiles, cudaStream_t stream) {
  void* arguments[] = {const_cast<Work*>(&work)};
  return cudaLaunchKernel(run<Work>, dim3(tiles, rows), dim3(kBlockThreads), arguments, 0, stream);
}

template cudaError_t launch(const ExpandWork&, int, unsigned, cudaStream_t);
template cudaError_t launch(const PartitionWork&, int, unsigned, cudaStream_t);

}  // namespace dcp::gpu
