// Takes a cache file's bytes in order, and hashes them. Belongs to one thread at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <stop_token>
#include <string>

#include "cache/stamp.h"
#include "dcp/file.h"
#include "dcp/npy.h"

namespace dcp::index {

class OutputFile {
 public:
  // Without a file, the bytes are only hashed.
  explicit OutputFile(std::optional<File> file = std::nullopt, std::stop_token stop = {})
      : file_(std::move(file)), stop_(std::move(stop)) {}

  void start_array(const NpyShape& shape) { held_ = shape.header(); }
  template <typename T>
  void append(std::span<T> values) {
    append_bytes(std::as_bytes(values));
  }
  // Closes the file. The stamp has an impossible modification time, which forces a comparison of the hash.
  Stamp finish();

 private:
  void append_bytes(std::span<const std::byte> bytes);
  void flush();
  void write(std::span<const std::byte> bytes);

  std::optional<File> file_;
  std::stop_token stop_;
  Hasher hasher_;
  std::string held_;  // Buffers small pieces, so that a small file needs only one write.
  std::uint64_t size_bytes_ = 0;
  std::uint64_t writeback_end_ = 0;
};

}  // namespace dcp::index
