// bench-gpu-kernel SLOTS MEAN_SEGMENT TOKEN_BYTES prints two rates, in bytes read and written a second: that
// of the expansion kernel, and that of a copy within the device.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <print>
#include <random>
#include <string>

#include "cuda/block_layout.h"
#include "cuda/device_memory.h"
#include "cuda/pinned_ring.h"

namespace dcp::gpu {
namespace {

batch::CompactBatch random_pack(std::int64_t slots, int mean_segment, int token_bytes) {
  batch::CompactBatch compact;
  compact.batch.rows = 1;
  compact.batch.columns = slots;
  compact.fields.padding = true;
  std::mt19937 random(0);
  for (std::int64_t left = slots; left > 0; left -= compact.segments.back().length) {
    const auto length =
        static_cast<std::int32_t>(std::min<std::int64_t>(1 + random() % (2 * mean_segment), left));
    const batch::Encoding encoding = token_bytes == 2 ? batch::Encoding::kUInt16 : batch::Encoding::kFlagged;
    compact.segments.push_back({static_cast<std::int64_t>(compact.token_bytes), length, 0, 0, encoding});
    compact.token_bytes += (length + 1) * token_bytes;
  }
  std::generate_n(compact.reserve<std::uint8_t>(compact.token_bytes), compact.token_bytes, random);
  return compact;
}

template <typename Enqueue>
double seconds_of(cudaStream_t stream, const Enqueue& enqueue) {
  constexpr int kRepeats = 20;
  check(enqueue(), "warming up");
  check(cudaStreamSynchronize(stream), "warming up");
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kRepeats; ++i) check(enqueue(), "timing");
  check(cudaStreamSynchronize(stream), "timing");
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / kRepeats;
}

void run(batch::CompactBatch compact) {
  const OnDevice on(0);
  const auto memory = std::make_shared<DeviceMemory>(0);
  cudaStream_t stream = memory->stream();
  const BlockLayout layout({&compact, 1}, {});
  const std::shared_ptr<Block> held = memory->allocate(layout.bytes());
  PinnedRing ring;
  ring.copy(held->data, layout.copied_bytes(), stream,
            [&](std::byte* staged) { layout.fill(staged, held->data, nullptr); });

  const ExpandWork work{reinterpret_cast<const BatchTask*>(held->data)};
  const double kernel =
      seconds_of(stream, [&] { return launch(work, 1, tiles_for(compact.batch.columns), stream); });
  const std::size_t half = layout.bytes() / 512 * 256;
  const double copy = seconds_of(stream, [&] {
    return cudaMemcpyAsync(held->data + half, held->data, half, cudaMemcpyDeviceToDevice, stream);
  });
  std::println("{} {}", layout.bytes() / kernel, 2 * half / copy);
}

}  // namespace
}  // namespace dcp::gpu

int main(int argc, char** argv) try {
  if (argc != 4) return 2;
  dcp::gpu::run(dcp::gpu::random_pack(std::stoll(argv[1]), std::stoi(argv[2]), std::stoi(argv[3])));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
