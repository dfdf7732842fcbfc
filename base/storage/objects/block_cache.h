// A cache of small blocks of objects, in one local file of a fixed size (see docs/reference/formats.md). All
// the processes of a node can share the file, and they need no locks: each slot holds a hash of its block and
// of the block's name, so a slot that is half written or damaged is simply a miss.
//
// Thread safety: the methods may run concurrently.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "dcp/file.h"
#include "storage/objects/download.h"

namespace dcp::objects {

class BlockCache {
 public:
  // Creates the file, or resizes it, so that it has at most `max_bytes`.
  BlockCache(const std::string& path, std::uint64_t max_bytes);

  // Widens a range to the blocks that hold it. The other methods take only such ranges.
  static ByteRange whole_blocks(const PinnedObject& object, ByteRange range);

  // Returns false unless it has every block.
  bool load(const PinnedObject& object, std::uint64_t offset_bytes, std::span<std::byte> out) const;
  void store(const PinnedObject& object, std::uint64_t offset_bytes, std::span<const std::byte> bytes) const;
  void evict(const PinnedObject& object, ByteRange range) const;

 private:
  class Set;

  const File file_;
  const std::uint64_t sets_;
};

}  // namespace dcp::objects
