#include "cuda/cuda_device.h"

#include <algorithm>
#include <format>

#include "cuda/block_layout.h"
#include "cuda/closing.h"
#include "dcp/error.h"
#include "dcp/gpu.h"

namespace dcp::gpu {

CudaDevice::CudaDevice(int ordinal) : ordinal_(ordinal) {
  int count = 0;
  check(cudaGetDeviceCount(&count),
        std::format("looking for a GPU with a driver for CUDA {}", CUDART_VERSION / 1000));
  if (ordinal < 0 || ordinal >= count)
    throw UsageError(std::format("there is no GPU {}: this process sees {}", ordinal, count));
  const OnDevice on(ordinal);
  memory_ = std::make_shared<DeviceMemory>(ordinal);
}

std::vector<Batch> CudaDevice::assemble(std::vector<batch::CompactBatch> batches) {
  return assemble(std::move(batches), {});
}

std::vector<Batch> CudaDevice::assemble(std::vector<batch::CompactBatch> batches, const Exchange& exchange) {
  const OnDevice on(ordinal_);
  const cudaStream_t stream = memory_->stream();
  const BlockLayout layout(batches, exchange.outgoing);
  const std::shared_ptr<Block> block = memory_->allocate(layout.bytes());
  // Apart, since it may hold a whole global batch, and is of no use after the kernel.
  const std::shared_ptr<Block> incoming = exchange.run ? memory_->allocate(exchange.incoming_bytes) : nullptr;
  ring_.copy(block->data, layout.copied_bytes(), stream, [&](std::byte* staged) {
    layout.fill(staged, block->data, incoming ? incoming->data : nullptr);
  });
  copied_bytes_ += layout.copied_bytes();
  if (exchange.run) exchange.run(block->data + layout.outgoing_at(), incoming->data, stream);

  std::vector<Batch> assembled;
  std::int64_t max_slots = 1;
  for (batch::CompactBatch& compact : batches) {
    Batch& batch = assembled.emplace_back(std::move(compact.batch));
    batch.device = ordinal_;
    batch.memory = block;
    max_slots = std::max(max_slots, batch.rows * batch.columns);
  }
  const auto* const tasks = reinterpret_cast<const BatchTask*>(block->data);
  for (std::size_t first = 0; first < batches.size(); first += kMaxRows) {
    const auto rows = static_cast<int>(std::min<std::size_t>(batches.size() - first, kMaxRows));
    check(launch(ExpandWork{tasks + first}, rows, tiles_for(max_slots), stream), "expanding a batch");
  }
  block->written = mark(stream);
  return assembled;
}

void CudaDevice::hand_over(const Batch& batch, Stream stream) {
  const OnDevice on(ordinal_);
  memory_->lend(*static_cast<Block*>(batch.memory.get()), stream);
}

std::shared_ptr<Device> open_device(int ordinal) {
  return closing_in_time(ordinal, std::make_unique<CudaDevice>(ordinal));
}

}  // namespace dcp::gpu
