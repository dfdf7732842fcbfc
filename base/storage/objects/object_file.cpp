#include "storage/objects/object_file.h"

#include <algorithm>
#include <format>

#include "dcp/internal/read_batch.h"

namespace dcp::objects {
namespace {

// Sequential reads are served from segments. Some are kept after they were read, since the threads that share
// a file read it only roughly in order.
constexpr std::uint64_t kSegmentBytes = 4 << 20;
constexpr std::uint64_t kMaxSegmentsAhead = 16;
constexpr std::size_t kMaxSegments = kMaxSegmentsAhead + 8;

}  // namespace

void refuse_on_objects(const std::string& url, std::string_view action) {
  throw UsageError(std::format("{}: cannot {}: this needs a local path, not object storage", url, action));
}

std::size_t ObjectFile::read(std::span<std::byte> out, const std::function<void()>& /*while_waiting*/) {
  expect_sequential_reads();
  const std::size_t count = read_at(position_, out);
  position_ += count;
  return count;
}

std::size_t ObjectFile::read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const {
  if (offset_bytes >= object_.status.size_bytes || out.empty()) return 0;
  out = out.first(std::min(out.size(), object_.status.size_bytes - offset_bytes));
  const ByteRange range = {offset_bytes, offset_bytes + out.size()};
  if (ReadBatch::serve(*this, offset_bytes, out)) return out.size();
  if (!is_sequential_) {
    const Download download(object_, {range});
    download.wait();
    std::ranges::copy(download.bytes(range), out.begin());
    return out.size();
  }
  for (std::uint64_t at = range.begin; at < range.end;) {
    const std::uint64_t end = std::min(range.end, (at / kSegmentBytes + 1) * kSegmentBytes);
    const std::shared_ptr<const Download> download = read_ahead_from(at / kSegmentBytes);
    download->wait();
    std::ranges::copy(download->bytes({at, end}), out.data() + (at - range.begin));
    at = end;
  }
  return out.size();
}

std::shared_ptr<const Download> ObjectFile::read_ahead_from(std::uint64_t number) const {
  const std::lock_guard lock(mutex_);
  const auto start = [&](std::uint64_t wanted) -> Segment& {
    Segment& segment = segments_[wanted];
    segment.last_use = ++uses_;
    if (segment.download) return segment;
    const ByteRange range = {wanted * kSegmentBytes,
                             std::min((wanted + 1) * kSegmentBytes, object_.status.size_bytes)};
    // A scan would push everything else out of the cache, so it bypasses the cache.
    segment.download =
        std::make_shared<const Download>(PinnedObject{object_.url, object_.status}, std::vector{range});
    return segment;
  };
  Segment& current = start(number);
  std::shared_ptr<const Download> download = current.download;
  if (std::exchange(current.was_read, true)) return download;
  // The distance grows as the reading goes on, so that a reader of a small part does not pay for much more.
  const std::uint64_t ahead = std::min(2 * ++segments_read_, kMaxSegmentsAhead);
  for (std::uint64_t next = number + 1;
       next <= number + ahead && next * kSegmentBytes < object_.status.size_bytes; ++next) {
    start(next);
  }
  while (segments_.size() > kMaxSegments)
    segments_.erase(
        std::ranges::min_element(segments_, {}, [](const auto& each) { return each.second.last_use; }));
  return download;
}

MappedFile ObjectFile::map() const {
  const ByteRange whole = {0, object_.status.size_bytes};
  const auto download =
      std::make_shared<const Download>(PinnedObject{object_.url, object_.status}, std::vector{whole});
  download->wait();
  return {download, download->bytes(whole)};
}

}  // namespace dcp::objects
