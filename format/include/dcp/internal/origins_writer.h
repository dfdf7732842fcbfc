// Writes the origins file of a dataset (see docs/reference/formats.md) in memory that grows only with the
// number of input files.
//
// Thread safety: a writer belongs to one thread at a time.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/internal/origin_runs.h"
#include "dcp/manifest.h"

namespace dcp {

class OriginsWriter {
 public:
  explicit OriginsWriter(std::string path) : path_(std::move(path)) {}

  // Runs must come in the order of their documents. `file` names the run's file, so `run.file` is ignored.
  void add(OriginRun run, std::string_view file);
  // Adds the origins of a whole dataset, if it has any. `manifest` must describe the dataset as it is now.
  void add_dataset(const std::string& prefix, const Manifest& manifest, std::uint64_t first_document);

  // Completes the file without syncing it, and returns its checksum for the manifest. If no run was added, it
  // leaves no file and returns nothing.
  std::optional<Checksum> finish();
  // Returns null if no run was added.
  const File* file() const { return runs_ ? &runs_->file() : nullptr; }

 private:
  const std::string path_;
  std::optional<OriginRunWriter> runs_;
  std::map<std::string, std::uint64_t, std::less<>> file_numbers_;
  std::vector<std::string_view> files_;  // The keys of the map, by their numbers.
  std::uint64_t last_file_ = 0;
};

// Copies a finished origins file to a dataset that is already in place, and records it in the manifest.
void attach_origins(const std::string& path, const Checksum& checksum, const std::string& prefix);

}  // namespace dcp
