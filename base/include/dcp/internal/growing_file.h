// A file that many threads fill from front to back, in pieces that may arrive out of order.
//
// On a local disk the pieces are gathered into large aligned segments, which a thread of its own stores past
// the page cache: cached writes to one file take turns at its lock, and cost a fresh page for every 4 kB.
// Elsewhere each piece is written as it comes. So is the first segment everywhere, because a small file would
// not repay the thread and the buffer.
//
// Thread safety: all methods may run concurrently.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "dcp/file.h"
#include "dcp/internal/byte_buffer.h"

namespace dcp {

class GrowingFile {
 public:
  enum class Caching { kAvoid, kUse };

  // Keeps the first `kept_bytes` of a file that exists.
  GrowingFile(const std::string& path, std::uint64_t kept_bytes, Caching caching = Caching::kAvoid);

  // Each byte is written once. Waits while the disk is behind; a failure may surface in a later call.
  void write_at(std::uint64_t offset_bytes, std::span<const std::byte> bytes);
  // Hands the bytes before `end_bytes` to the file, and returns it. They must all have been written.
  const File& flush(std::uint64_t end_bytes);
  // Makes those bytes durable too.
  void sync(std::uint64_t end_bytes) { flush(end_bytes).sync(); }

 private:
  struct Segment {
    ByteBuffer memory;
    std::size_t filled_bytes = 0;
  };

  // Returns whether the segments after the first bypass the cache. The first call decides, and starts the
  // thread.
  bool is_direct();
  void write_cached(std::uint64_t offset_bytes, std::span<const std::byte> bytes) const;
  void write_in_segment(std::uint64_t offset_bytes, std::span<const std::byte> bytes);
  void store_segments(const std::stop_token& stop);
  void store(std::uint64_t first, const std::vector<std::span<const std::byte>>& segments) const;

  const File file_;
  const Caching caching_;
  std::once_flag decided_;

  std::mutex mutex_;  // Guards the members below.
  std::condition_variable_any changed_;
  std::map<std::uint64_t, Segment> segments_;  // Those not yet stored, by number.
  std::vector<ByteBuffer> spare_;
  std::uint64_t stored_ = 0;  // The segments before this one are in the file,
  std::uint64_t full_ = 0;    // and those before this one are complete.
  std::exception_ptr failure_;
  std::jthread writer_;
};

}  // namespace dcp
