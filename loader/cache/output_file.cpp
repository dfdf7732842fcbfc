#include "cache/output_file.h"

#include <algorithm>
#include <ranges>

#include "cache/resources.h"

namespace dcp::index {
namespace {

constexpr std::size_t kMaxHeldBytes = 64 << 10;
constexpr std::size_t kPieceBytes = 512 << 10;  // Still in the processor's cache after it is hashed.
constexpr std::uint64_t kWritebackBytes = 16 << 20;

}  // namespace

void OutputFile::append_bytes(std::span<const std::byte> bytes) {
  if (held_.size() + bytes.size() <= kMaxHeldBytes) {
    held_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return;
  }
  flush();
  for (const std::span<const std::byte> piece : bytes | std::views::chunk(kPieceBytes)) write(piece);
}

void OutputFile::flush() {
  write(std::as_bytes(std::span(held_)));
  held_.clear();
}

void OutputFile::write(std::span<const std::byte> bytes) {
  throw_if_stopped(stop_);
  hasher_.append(bytes);
  if (file_) file_->write_at(size_bytes_, bytes);
  size_bytes_ += bytes.size();
  if (const std::uint64_t end = size_bytes_ / kWritebackBytes * kWritebackBytes;
      file_ && end > writeback_end_) {
    file_->start_writeback(writeback_end_, end - writeback_end_);
    writeback_end_ = end;
  }
}

Stamp OutputFile::finish() {
  flush();
  // The disk then works while the next files are built, and the sync at the end has little left to do.
  if (file_ && size_bytes_ > kMaxHeldBytes)
    file_->start_writeback(writeback_end_, size_bytes_ - writeback_end_);
  if (file_) file_->close();
  return {size_bytes_, -1, hasher_.hash()};
}

}  // namespace dcp::index
