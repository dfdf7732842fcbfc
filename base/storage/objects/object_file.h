// An open object. It stays pinned to the version that it had when it was opened.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "dcp/storage.h"
#include "storage/objects/download.h"

namespace dcp::objects {

// Throws the error for an operation that object storage lacks.
[[noreturn]] void refuse_on_objects(const std::string& url, std::string_view action);

class ObjectFile : public FileHandle {
 public:
  explicit ObjectFile(PinnedObject object) : object_(std::move(object)) {}

  const PinnedObject& object() const { return object_; }

  bool is_remote() const override { return true; }
  FileStatus status() const override { return object_.status; }
  std::size_t read(std::span<std::byte> out, const std::function<void()>& while_waiting) override;
  std::size_t read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const override;
  void expect_sequential_reads() const override { is_sequential_ = true; }
  MappedFile map() const override;

  void write_at(std::uint64_t, std::span<const std::byte>) const override {
    refuse_on_objects(object_.url, "write");
  }
  void resize(std::uint64_t) const override { refuse_on_objects(object_.url, "resize"); }
  void sync() const override {}
  void close() override {}

 private:
  struct Segment {
    std::shared_ptr<const Download> download;
    std::uint64_t last_use = 0;
    bool was_read = false;
  };

  // Returns a segment's download, and starts those of the next segments.
  std::shared_ptr<const Download> read_ahead_from(std::uint64_t number) const;

  const PinnedObject object_;
  std::uint64_t position_ = 0;
  mutable std::atomic<bool> is_sequential_ = false;

  mutable std::mutex mutex_;  // It guards the members below.
  mutable std::map<std::uint64_t, Segment> segments_;
  mutable std::uint64_t segments_read_ = 0;
  mutable std::uint64_t uses_ = 0;
};

}  // namespace dcp::objects
