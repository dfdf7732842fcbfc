#include "dcp/checked_reader.h"

#include <algorithm>
#include <array>
#include <format>
#include <vector>

#include "dcp/error.h"
#include "dcp/internal/read_batch.h"

namespace dcp {

inline void CheckedReader::check_range(std::uint64_t offset_bytes, std::size_t size_bytes) const {
  const std::uint64_t file_bytes = checksums_->size_of(file_);
  if (offset_bytes > file_bytes || size_bytes > file_bytes - offset_bytes) {
    throw Error(std::format("{}: cannot read {} bytes from byte {}: the file has {}",
                            checksums_->path_of(file_), size_bytes, offset_bytes, file_bytes));
  }
}

// Each read is a request to a server, so all the blocks come in one.
void CheckedReader::read_remote(std::uint64_t offset_bytes, std::span<std::byte> out) const {
  if (out.empty()) return;
  std::uint64_t start = offset_bytes;
  std::uint64_t end = offset_bytes + out.size();
  if (checksums_) {
    check_range(offset_bytes, out.size());
    const std::uint64_t block_mask = block_bytes_of(file_) - 1;
    start &= ~block_mask;
    end = std::min((end + block_mask) & ~block_mask, checksums_->size_of(file_));
  }
  if (ReadBatch::defer(*data_.remote_file(), start, end - start)) {
    std::ranges::fill(out, std::byte{0});
    return;
  }
  if (!checksums_) return data_.read(offset_bytes, out);
  std::vector<std::byte> blocks(end - start);
  data_.read(start, blocks);
  try {
    checksums_->check(file_, start, blocks);
  } catch (const Error&) {
    ReadBatch::discard(*data_.remote_file(), start, end - start);
    throw;
  }
  std::copy_n(blocks.data() + (offset_bytes - start), out.size(), out.data());
}

void CheckedReader::read_checked(std::uint64_t offset_bytes, std::span<std::byte> out) const {
  check_range(offset_bytes, out.size());
  const std::uint64_t file_bytes = checksums_->size_of(file_);
  const std::uint64_t block_mask = block_bytes_of(file_) - 1;
  alignas(64) std::array<std::byte, 20 << 10> buffer;  // Filled before each use.
  while (!out.empty()) {
    const std::uint64_t start = offset_bytes & ~block_mask;
    std::size_t done = 0;
    if (start == offset_bytes && out.size() > buffer.size()) {
      done = out.size() & ~block_mask;
      data_.read(start, out.first(done));
      checksums_->check(file_, start, out.first(done));
    } else {
      // The blocks reach past what was asked for. A short range takes one read, which matters under pread.
      const std::uint64_t end = std::min(
          {(offset_bytes + out.size() + block_mask) & ~block_mask, file_bytes, start + buffer.size()});
      const std::span<std::byte> blocks = std::span(buffer).first(end - start);
      data_.read(start, blocks);
      checksums_->check(file_, start, blocks);
      done = std::min(out.size(), end - offset_bytes);
      std::copy_n(blocks.data() + (offset_bytes - start), done, out.data());
    }
    offset_bytes += done;
    out = out.subspan(done);
  }
}

void CheckedReader::prefetch_checked(std::uint64_t offset_bytes) const {
  const std::uint64_t start = offset_bytes & ~(block_bytes_of(file_) - 1);
  data_.prefetch(start);
  data_.prefetch(start + 64);
  checksums_->prefetch(file_, start);
}

}  // namespace dcp
