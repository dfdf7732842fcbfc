#include "storage/objects/block_cache.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <format>

#include "dcp/storage.h"

namespace dcp::objects {

// A block is as large as a checksum block, so a miss on checked data fetches nothing more than it would
// anyway.
constexpr std::uint64_t kBlockBytes = 1024;

struct Slot {
  std::uint64_t hash = 0;
  std::int64_t stored_ns = 0;
  std::array<std::byte, kBlockBytes> block{};
};

using Slots = std::array<Slot, 8>;

namespace {

std::uint64_t key_of(const PinnedObject& object) {
  const std::string name =
      std::format("blocks 1 {} {} {}", object.status.size_bytes, object.status.modified_ns, object.url);
  return XXH3_64bits(name.data(), name.size());
}

}  // namespace

// The slots in which one block may be. An object's blocks go to consecutive sets, so they fill the file
// evenly.
class BlockCache::Set {
 public:
  Set(const BlockCache& cache, std::uint64_t object_key, std::uint64_t offset_bytes)
      : file_(cache.file_),
        block_key_(object_key + offset_bytes / kBlockBytes),
        offset_bytes_(block_key_ % cache.sets_ * sizeof(Slots)) {
    // If another process has made the file shorter, the slots stay empty.
    file_.handle().read_at(offset_bytes_, std::as_writable_bytes(std::span(slots_)));
  }

  Slot* find() {
    const auto found =
        std::ranges::find_if(slots_, [&](const Slot& slot) { return slot.hash == hash_of(slot); });
    return found == slots_.end() ? nullptr : &*found;
  }

  // An empty slot counts as the oldest.
  void replace_oldest(std::span<const std::byte> block) {
    Slot& slot = *std::ranges::min_element(slots_, {}, &Slot::stored_ns);
    slot = {.stored_ns =
                std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count()};
    std::ranges::copy(block, slot.block.begin());
    slot.hash = hash_of(slot);
    write(slot);
  }

  void write(const Slot& slot) const {
    file_.write_at(offset_bytes_ + (&slot - slots_.data()) * sizeof(Slot),
                   std::as_bytes(std::span(&slot, 1)));
  }

 private:
  std::uint64_t hash_of(const Slot& slot) const {
    return XXH3_64bits_withSeed(slot.block.data(), kBlockBytes, block_key_);
  }

  const File& file_;
  const std::uint64_t block_key_;
  const std::uint64_t offset_bytes_;
  Slots slots_;
};

BlockCache::BlockCache(const std::string& path, std::uint64_t max_bytes)
    : file_(File::open_for_update(path)), sets_(max_bytes / sizeof(Slots)) {
  if (sets_ == 0) throw UsageError(std::format("the cache of blocks needs at least {} bytes", sizeof(Slots)));
  file_.resize(sets_ * sizeof(Slots));
}

ByteRange BlockCache::whole_blocks(const PinnedObject& object, ByteRange range) {
  return {range.begin / kBlockBytes * kBlockBytes,
          std::min((range.end + kBlockBytes - 1) / kBlockBytes * kBlockBytes, object.status.size_bytes)};
}

// The cache only saves requests, so a full or failing disk must not stop a job.
bool BlockCache::load(const PinnedObject& object, std::uint64_t offset_bytes, std::span<std::byte> out) const
    try {
  const std::uint64_t key = key_of(object);
  for (std::uint64_t done = 0; done < out.size(); done += kBlockBytes) {
    Set set(*this, key, offset_bytes + done);
    const Slot* const slot = set.find();
    if (slot == nullptr) return false;
    std::copy_n(slot->block.data(), std::min(kBlockBytes, out.size() - done), out.data() + done);
  }
  return true;
} catch (const StorageError&) {
  return false;
}

void BlockCache::store(const PinnedObject& object, std::uint64_t offset_bytes,
                       std::span<const std::byte> bytes) const try {
  const std::uint64_t key = key_of(object);
  for (std::uint64_t done = 0; done < bytes.size(); done += kBlockBytes) {
    Set set(*this, key, offset_bytes + done);
    if (set.find() == nullptr)
      set.replace_oldest(bytes.subspan(done, std::min(kBlockBytes, bytes.size() - done)));
  }
} catch (const StorageError&) {
  return;
}

void BlockCache::evict(const PinnedObject& object, ByteRange range) const {
  const std::uint64_t key = key_of(object);
  for (std::uint64_t at = range.begin; at < range.end; at += kBlockBytes) {
    Set set(*this, key, at);
    while (Slot* const slot = set.find()) set.write(*slot = {});
  }
}

}  // namespace dcp::objects
