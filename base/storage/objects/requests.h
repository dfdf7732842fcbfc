// The requests that dcp makes to object storage. Each retries transient failures with back-off until a
// deadline (see docs/guides/object-storage.md), and then throws an Error that names the URL.
//
// Thread safety: the functions may run concurrently.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dcp/file.h"
#include "storage/objects/object_client.h"

namespace dcp::objects {

// Returns the bucket and the key, as in "bucket/web.bin". Throws UsageError if the URL is malformed.
std::string bucket_and_key(const std::string& url);

// Returns nothing if there is no such object. A store keeps times only to the second, so the nanoseconds of
// the time are a hash of the ETag. Whatever compares sizes and times then notices every replacement.
std::optional<FileStatus> head_object(const std::string& url);

// Throws unless `now` is the `pinned` status.
void check_same_version(const std::string& url, const FileStatus& pinned,
                        const std::optional<FileStatus>& now);

// Fills `out`, which must not be empty. Arrow cannot make a read conditional on the ETag, so the bytes may
// come from a newer object. Check the version afterwards.
void get_range(const std::string& url, const FileStatus& pinned, std::uint64_t offset_bytes,
               std::span<std::byte> out);

void put_object(const std::string& url, std::uint64_t size_bytes, const ContentReader& read_content);
// Returns whether there was an object to remove.
bool remove_object(const std::string& url);

bool has_directory(const std::string& url);
// The paths are relative to `url`.
std::vector<ListedName> list_names(const std::string& url);
void remove_directory(const std::string& url);

}  // namespace dcp::objects
