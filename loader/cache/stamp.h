// A stamp identifies a file. Its size and modification time give a quick check, and its hash gives a certain
// one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "dcp/file.h"

struct XXH3_state_s;

namespace dcp::index {

struct Stamp {
  std::uint64_t size_bytes = 0;
  std::int64_t modified_ns = 0;
  std::string hash;  // XXH3-128, as from fingerprint().

  std::uint64_t inode = 0;  // 0 if unknown. It is neither stored nor compared, since a copy has another.

  bool looks_like(const std::optional<FileStatus>& status) const {
    return status && status->size_bytes == size_bytes && status->modified_ns == modified_ns;
  }
  // The same check, which also takes the inode if it passes.
  bool confirm(const std::optional<FileStatus>& status) {
    if (!status || !looks_like(status)) return false;
    inode = status->inode;
    return true;
  }
  bool operator==(const Stamp& other) const {
    return size_bytes == other.size_bytes && modified_ns == other.modified_ns && hash == other.hash;
  }
};

class Hasher {
 public:
  Hasher();
  void append(std::span<const std::byte> bytes);
  std::string hash() const;

 private:
  std::shared_ptr<XXH3_state_s> state_;
};

// Reads the whole file.
Stamp stamp_of(const File& file);

// Hashes only a few blocks, including the first and the last, because a .bin file is too large to hash in
// full. This tells apart datasets that have equal lengths, and therefore equal .idx files.
Stamp sampled_stamp_of(const File& file);

// The stamp of a dataset's checksum file, whose hash is the identity in its header. It is empty if there is
// no such file, or if a pair of other sizes left it behind. Without `idx_bytes`, only the .bin's size counts.
Stamp checksums_stamp_of(const std::string& prefix, std::optional<std::uint64_t> idx_bytes,
                         std::uint64_t bin_bytes);

using StampOf = Stamp(const File&);

// Nothing if the file does not exist.
std::optional<File> open_if_present(const std::string& path);

// Whether the file exists and has the stamp's contents. It is opened only if the quick check cannot decide.
// Where only its time differs, the stamp takes the new time.
bool recognise(const std::string& path, Stamp& stamp, StampOf* method = stamp_of);

}  // namespace dcp::index
