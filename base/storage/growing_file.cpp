#include "dcp/internal/growing_file.h"

#include <algorithm>
#include <cstring>
#include <system_error>

#include "dcp/storage.h"

namespace dcp {
namespace {

constexpr std::uint64_t kSegmentBytes = 2 << 20;
constexpr std::uint64_t kMaxQueuedSegments = 12;
constexpr std::uint64_t kWritebackBytes = 8 << 20;
// Most of a small file is then on the disk by the time that it is synced.
constexpr std::uint64_t kEarlyWritebackBytes = 128 << 10;

}  // namespace

GrowingFile::GrowingFile(const std::string& path, std::uint64_t kept_bytes, Caching caching)
    : file_(File::open_for_update(path)),
      caching_(caching),
      stored_(std::max<std::uint64_t>(kept_bytes / kSegmentBytes, 1)),
      full_(stored_) {
  file_.resize(kept_bytes);
  if (kept_bytes > stored_ * kSegmentBytes && is_direct()) {
    Segment& last = segments_[stored_];
    last.filled_bytes = kept_bytes % kSegmentBytes;
    file_.read_at(stored_ * kSegmentBytes, last.memory.extend(kSegmentBytes).first(last.filled_bytes));
  }
}

bool GrowingFile::is_direct() {
  std::call_once(decided_, [this] {
    if (caching_ == Caching::kUse || !file_.handle().enable_direct_writes()) return;
    try {
      writer_ = std::jthread([this](const std::stop_token& stop) { store_segments(stop); });
    } catch (const std::system_error&) {
      return;  // The system has no thread to spare, so each piece is written as it comes.
    }
  });
  return writer_.joinable();
}

void GrowingFile::write_at(std::uint64_t offset_bytes, std::span<const std::byte> bytes) {
  if (offset_bytes + bytes.size() <= kSegmentBytes || !is_direct()) return write_cached(offset_bytes, bytes);
  while (!bytes.empty()) {
    const std::size_t count = std::min(bytes.size(), kSegmentBytes - offset_bytes % kSegmentBytes);
    offset_bytes < kSegmentBytes ? write_cached(offset_bytes, bytes.first(count))
                                 : write_in_segment(offset_bytes, bytes.first(count));
    offset_bytes += count;
    bytes = bytes.subspan(count);
  }
}

void GrowingFile::write_cached(std::uint64_t offset_bytes, std::span<const std::byte> bytes) const {
  file_.write_at(offset_bytes, bytes);
  const bool is_early = caching_ == Caching::kAvoid && offset_bytes < kSegmentBytes;
  const std::uint64_t unit = is_early ? kEarlyWritebackBytes : kWritebackBytes;
  const std::uint64_t start = offset_bytes / unit * unit;
  const std::uint64_t end = (offset_bytes + bytes.size()) / unit * unit;
  if (end > start) file_.start_writeback(start, end - start);
}

void GrowingFile::write_in_segment(std::uint64_t offset_bytes, std::span<const std::byte> bytes) {
  std::unique_lock lock(mutex_);
  // Only complete segments count, so that no piece ever waits for another piece.
  changed_.wait(lock, [&] { return failure_ || full_ - stored_ < kMaxQueuedSegments; });
  if (failure_) std::rethrow_exception(failure_);
  Segment& segment = segments_[offset_bytes / kSegmentBytes];
  if (segment.memory.size() == 0 && !spare_.empty()) {
    segment.memory = std::move(spare_.back());
    spare_.pop_back();
  }
  segment.memory.extend(kSegmentBytes - segment.memory.size());
  lock.unlock();
  std::memcpy(segment.memory.data() + offset_bytes % kSegmentBytes, bytes.data(), bytes.size());
  lock.lock();
  segment.filled_bytes += bytes.size();
  if (segment.filled_bytes < kSegmentBytes) return;
  while (segments_.contains(full_) && segments_[full_].filled_bytes == kSegmentBytes) ++full_;
  lock.unlock();
  changed_.notify_all();
}

void GrowingFile::store_segments(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  try {
    while (changed_.wait(lock, stop, [&] { return full_ > stored_; }) && !stop.stop_requested()) {
      const std::uint64_t first = stored_;
      std::vector<std::span<const std::byte>> batch;
      const std::uint64_t end = std::min(full_, first + kMaxQueuedSegments / 2);
      for (std::uint64_t i = first; i < end; ++i) batch.push_back(segments_[i].memory.bytes());
      lock.unlock();
      store(first, batch);
      lock.lock();
      for (; stored_ < end; ++stored_)
        spare_.push_back(std::move(segments_.extract(stored_).mapped().memory));
      changed_.notify_all();
    }
  } catch (...) {
    if (!lock) lock.lock();
    failure_ = std::current_exception();
    changed_.notify_all();
  }
}

void GrowingFile::store(std::uint64_t first, const std::vector<std::span<const std::byte>>& segments) const {
  if (file_.handle().write_direct(first * kSegmentBytes, segments)) return;
  // An ordinary write either succeeds or names the true cause.
  for (const auto segment : segments) file_.write_at(first++ * kSegmentBytes, segment);
}

const File& GrowingFile::flush(std::uint64_t end_bytes) {
  if (end_bytes > kSegmentBytes && is_direct()) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return failure_ || stored_ == full_ || stored_ * kSegmentBytes >= end_bytes; });
    if (failure_) std::rethrow_exception(failure_);
    // The lock keeps this last segment from completing, and so from being stored at the same time.
    if (const std::uint64_t start = stored_ * kSegmentBytes; start < end_bytes) {
      file_.write_at(start, segments_.at(stored_).memory.bytes().first(end_bytes - start));
    }
  }
  return file_;
}

}  // namespace dcp
