#include "dcp/internal/read_batch.h"

#include <algorithm>
#include <map>
#include <utility>

#include "storage/objects/block_cache.h"
#include "storage/objects/object_file.h"

namespace dcp {

struct ReadBatch::State {
  struct Reads {
    objects::PinnedObject object;
    std::vector<objects::ByteRange> ranges;
    std::unique_ptr<objects::Download> download;
  };

  // A file may be closed and opened again between the two runs, so it is known by its URL and version.
  static std::pair<std::string, std::int64_t> key_of(const objects::PinnedObject& object) {
    return {object.url, object.status.modified_ns};
  }

  static const objects::PinnedObject* object_of(const FileHandle& file) {
    const auto* const opened = dynamic_cast<const objects::ObjectFile*>(&file);
    return opened == nullptr ? nullptr : &opened->object();
  }

  static inline constinit thread_local State* current = nullptr;

  State* outer = nullptr;
  bool is_fetched = false;
  std::map<std::pair<std::string, std::int64_t>, Reads> by_object;
};

ReadBatch::ReadBatch() : state_(std::make_unique<State>()) {
  state_->outer = std::exchange(State::current, state_.get());
}

ReadBatch::~ReadBatch() { State::current = state_->outer; }

bool ReadBatch::is_empty() const { return state_->by_object.empty(); }

void ReadBatch::fetch() {
  for (auto& [key, reads] : state_->by_object)
    reads.download = std::make_unique<objects::Download>(reads.object, std::move(reads.ranges));
  for (const auto& [key, reads] : state_->by_object) reads.download->wait();
  state_->is_fetched = true;
}

bool ReadBatch::defer(const File& file, std::uint64_t offset_bytes, std::uint64_t size_bytes) {
  const objects::PinnedObject* const object = State::object_of(file.handle());
  if (State::current == nullptr || State::current->is_fetched || object == nullptr) return false;
  if (offset_bytes > object->status.size_bytes || size_bytes > object->status.size_bytes - offset_bytes)
    return false;
  State::Reads& reads = State::current->by_object[State::key_of(*object)];
  if (reads.ranges.empty()) reads.object = *object;
  reads.ranges.push_back({offset_bytes, offset_bytes + size_bytes});
  return true;
}

bool ReadBatch::serve(const FileHandle& file, std::uint64_t offset_bytes, std::span<std::byte> out) {
  const objects::PinnedObject* const object = State::object_of(file);
  if (State::current == nullptr || !State::current->is_fetched || object == nullptr) return false;
  const auto found = State::current->by_object.find(State::key_of(*object));
  if (found == State::current->by_object.end()) return false;
  const std::span<const std::byte> bytes =
      found->second.download->bytes({offset_bytes, offset_bytes + out.size()});
  std::ranges::copy(bytes, out.begin());
  return !bytes.empty();
}

void ReadBatch::discard(const File& file, std::uint64_t offset_bytes, std::uint64_t size_bytes) {
  const objects::PinnedObject* const object = State::object_of(file.handle());
  if (object == nullptr) return;
  if (State::current != nullptr) State::current->by_object.erase(State::key_of(*object));
  if (object->cache)
    object->cache->evict(
        *object, objects::BlockCache::whole_blocks(*object, {offset_bytes, offset_bytes + size_bytes}));
}

}  // namespace dcp
