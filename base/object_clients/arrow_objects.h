// The steps that the clients of all stores do alike with Arrow's files.
#pragma once

#include <arrow/filesystem/filesystem.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <ctime>

#include "storage/objects/object_client.h"

namespace dcp::objects {

// Arrow's S3 client uploads parts of this size.
inline constexpr std::uint64_t kPartBytes = 10 << 20;

// The keys name the version and the time in the store's metadata.
inline arrow::Status read_info(arrow::io::RandomAccessFile& file, std::string_view version_key,
                               std::string_view time_key, ObjectInfo& info) {
  ARROW_ASSIGN_OR_RAISE(info.size_bytes, file.GetSize());
  ARROW_ASSIGN_OR_RAISE(const auto metadata, file.ReadMetadata());
  info.version = metadata->Get(version_key).ValueOr("");
  std::tm time{};
  const std::string modified = metadata->Get(time_key).ValueOr("");
  info.modified_seconds = ::strptime(modified.c_str(), "%Y-%m-%dT%H:%M:%S", &time) ? ::timegm(&time) : 0;
  return arrow::Status::OK();
}

// Writes all of the content and closes the stream, which publishes the object.
inline arrow::Status upload(arrow::io::OutputStream& stream, std::uint64_t size_bytes,
                            const ObjectClient::Content& content) {
  // Arrow may upload the parts in the background, and would hold any number of them in memory.
  constexpr std::uint64_t kMaxPartsInFlight = 16;
  std::vector<std::byte> part;
  for (std::uint64_t done = 0; done < size_bytes; done += part.size()) {
    if (done != 0 && done / kPartBytes % kMaxPartsInFlight == 0) ARROW_RETURN_NOT_OK(stream.Flush());
    part.resize(std::min(kPartBytes, size_bytes - done));
    if (!content(done, part)) return arrow::Status::Cancelled("the upload was abandoned");
    ARROW_RETURN_NOT_OK(stream.Write(part.data(), std::ssize(part)));
  }
  return stream.Close();
}

// A stream's destructor publishes what has been written so far. This keeps the destructor from ever running.
inline void abandon(const std::shared_ptr<arrow::io::OutputStream>& stream) {
  new std::shared_ptr<arrow::io::OutputStream>(stream);  // NOLINT
}

}  // namespace dcp::objects
