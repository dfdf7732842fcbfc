// Examines many objects in few round trips. Asking file_status() or is_directory() about each would take
// minutes for a corpus of thousands of files.
//
// Thread safety: the functions may run concurrently.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dcp/file.h"

namespace dcp {

struct ObjectEntry {
  std::string name;
  bool is_directory = false;
};

// Returns what is directly inside a folder of an object store, sorted by name.
std::vector<ObjectEntry> list_objects(const std::string& url);

// Returns file_status() of each URL. The requests run in parallel.
std::vector<std::optional<FileStatus>> object_statuses(std::span<const std::string> urls);

}  // namespace dcp
