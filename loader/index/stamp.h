// Recognises a file again: quickly by its size and time, and for certain by its hash.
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

  bool looks_like(const std::optional<FileStatus>& status) const {
    return status && status->size_bytes == size_bytes && status->modified_ns == modified_ns;
  }
  bool operator==(const Stamp&) const = default;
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

// Reads only a few blocks, the first and the last among them. For a .bin file, which is too large to hash:
// that tells apart datasets whose lengths, and so whose .idx files, are equal.
Stamp sampled_stamp_of(const File& file);

using StampOf = Stamp(const File&);

// Whether the file exists and has the stamp's contents. It is opened only if the quick check cannot decide.
// Where only its time differs, the stamp takes the new time.
bool recognise(const std::string& path, Stamp& stamp, StampOf* method = stamp_of);
// The same check on the file that is opened. Nothing if it fails.
std::optional<File> open_recognised(const std::string& path, Stamp& stamp, StampOf* method = stamp_of);

}  // namespace dcp::index
