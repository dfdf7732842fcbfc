// Fetches ranges of one object in parallel, in the background. It gives out the bytes only after a later
// request has shown that the object is still the pinned one, so bytes from a replacement never reach a
// reader.
//
// Thread safety: the methods may run concurrently.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dcp/file.h"

namespace dcp::objects {

class BlockCache;

// One version of an object.
struct PinnedObject {
  std::string url;
  FileStatus status;
  std::shared_ptr<const BlockCache> cache{};  // It is null if ranges of this object are not cached.
};

struct ByteRange {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

class Download {
 public:
  // The ranges must lie within the object. They may overlap and come in any order, and neighbours are joined.
  Download(PinnedObject object, std::vector<ByteRange> ranges);
  Download(const Download&) = delete;
  Download& operator=(const Download&) = delete;
  // Cancels the requests that have not finished.
  ~Download();

  // Waits for all the ranges, and throws if any failed. StopScope can end the wait.
  void wait() const;
  // Call it after wait(). Returns nothing unless all of `range` was fetched.
  std::span<const std::byte> bytes(ByteRange range) const;

 private:
  struct State;

  const std::shared_ptr<State> state_;
};

}  // namespace dcp::objects
