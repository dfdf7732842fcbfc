#include "dcp/internal/scan_file.h"

#include <tbb/enumerable_thread_specific.h>
#include <tbb/parallel_pipeline.h>
#include <tbb/task_arena.h>

#include "dcp/internal/byte_buffer.h"
#include "dcp/internal/parallel.h"

namespace dcp {

Checksum scan_file(const File& file, std::uint64_t size_bytes, const ChunkVisitor& visit) {
  return scan_chunks(file, size_bytes, [&](std::uint64_t offset, std::span<const std::byte> bytes) {
    Checksum chunk;
    chunk.append(bytes);
    if (visit) visit(offset, bytes);
    return chunk;
  });
}

Checksum scan_chunks(const File& file, std::uint64_t size_bytes,
                     const std::function<Checksum(std::uint64_t, std::span<const std::byte>)>& visit) {
  constexpr std::uint64_t kScanChunkBytes = 512 << 10;  // Stays in the cache between the read and the visit.
  file.expect_sequential_reads();
  if (size_bytes <= kScanChunkBytes) {  // Starting oneTBB would take longer than the work.
    std::vector<std::byte> bytes(size_bytes);
    if (bytes.empty()) return {};
    file.read_at(0, bytes);
    return visit(0, bytes);
  }
  tbb::enumerable_thread_specific<ByteBuffer> buffers;
  std::uint64_t next_offset = 0;
  Checksum whole;

  const auto issue = [&](tbb::flow_control& control) {
    if (next_offset >= size_bytes) control.stop();
    return std::exchange(next_offset, next_offset + kScanChunkBytes);
  };
  const auto read = [&](std::uint64_t offset) {
    ByteBuffer& buffer = buffers.local();
    buffer.clear();
    file.read_at(offset, buffer.extend(std::min(kScanChunkBytes, size_bytes - offset)));
    return visit(offset, buffer.bytes());
  };
  const auto join = [&](const Checksum& chunk) { whole.append(chunk); };
  using tbb::filter_mode;
  in_parallel((size_bytes + kScanChunkBytes - 1) / kScanChunkBytes, [&] {
    tbb::parallel_pipeline(4 * tbb::this_task_arena::max_concurrency(),
                           tbb::make_filter<void, std::uint64_t>(filter_mode::serial_in_order, issue) &
                               tbb::make_filter<std::uint64_t, Checksum>(filter_mode::parallel, read) &
                               tbb::make_filter<Checksum, void>(filter_mode::serial_in_order, join));
  });
  return whole;
}

}  // namespace dcp
