// Makes batches with one copy and one kernel, on a stream of its own.
#pragma once

#include <atomic>
#include <functional>
#include <span>

#include "cuda/device_memory.h"
#include "cuda/pinned_ring.h"
#include "dcp/device.h"

namespace dcp::gpu {

// Describes the exchange between ranks, for batches whose tokens are held by other ranks.
struct Exchange {
  std::span<const std::byte> outgoing;
  std::size_t incoming_bytes = 0;
  // Runs between the copy and the kernel. Both pointers are device memory.
  std::function<void(const std::byte* outgoing, std::byte* incoming, cudaStream_t stream)> run;
};

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal);

  std::uint64_t copied_bytes() const override { return copied_bytes_; }
  std::vector<Batch> assemble(std::vector<batch::CompactBatch> batches) override;
  std::vector<Batch> assemble(std::vector<batch::CompactBatch> batches, const Exchange& exchange);
  void hand_over(const Batch& batch, Stream stream) override;

 private:
  const int ordinal_;
  std::shared_ptr<DeviceMemory> memory_;
  PinnedRing ring_;
  std::atomic<std::uint64_t> copied_bytes_ = 0;
};

}  // namespace dcp::gpu
