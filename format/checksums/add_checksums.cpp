#include "dcp/add_checksums.h"

#include <tbb/task_arena.h>

#include <optional>
#include <set>

#include "checksums/checksum_layout.h"
#include "checksums/recorded_checksums.h"
#include "dcp/error.h"
#include "dcp/inspect.h"
#include "dcp/internal/checksum_draft.h"
#include "dcp/internal/lease.h"
#include "dcp/internal/parallel.h"
#include "dcp/internal/scan_file.h"
#include "dcp/internal/work_path.h"
#include "dcp/loss_mask.h"
#include "layout/idx_layout.h"

namespace dcp {
namespace {

using Status = ChecksumOutcome::Status;

// Where the writers of datasets keep their drafts, so the next one clears what a killed run leaves.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::string& prefix)
      : path_(work_path(sidecar_directory(prefix)) + "/draft/" + unique_name()) {
    remove_tree(directory_of(path_));
    create_directories(path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    try_remove_tree(path_);
    remove_directory_if_empty(directory_of(path_));
  }

  const std::string& path() const { return path_; }

 private:
  const std::string path_;
};

// Nothing if the checksum file is missing, has a damaged header, or was left behind by another pair.
std::optional<ChecksumHeader> stored_header(const std::string& prefix, const ChecksumHeader& found) {
  if (!file_status(checksums_path(prefix))) return std::nullopt;
  const auto header = checksum_layout::decode(File::open(checksums_path(prefix)));
  if (!header || !header->describes(found.idx.size_bytes, found.bin.size_bytes)) return std::nullopt;
  return *header;
}

Checksum checksum_of(const std::string& path) {
  const File file = File::open(path);
  return scan_file(file, file.status().size_bytes);
}

Status add_to(const std::string& prefix) {
  idx::open(prefix);  // A mistyped prefix must not leave a folder.
  const Lease lease(work_path(sidecar_directory(prefix)));
  const DatasetIndex index(prefix, DatasetIndex::Checksums::kIgnore);
  const File idx = File::open(prefix + ".idx");
  const File bin = File::open(prefix + ".bin");
  const FileStatus bin_status = bin.status();
  check_bin_size(prefix, bin_status.size_bytes, index.bin_bytes());

  const ScratchFolder scratch(prefix);
  const std::string draft = scratch.path() + "/checksums";
  const ChecksumHeader found = write_checksums_of(idx, bin, draft);
  // Other tools take no lease.
  if (file_status(idx.path()) != index.status() || file_status(bin.path()) != bin_status)
    throw Error(prefix + ": the dataset changed while it was being read; run the command again");

  const std::optional<ChecksumHeader> stored = stored_header(prefix, found);
  const std::optional<Manifest> manifest = read_manifest(prefix);
  if (manifest && manifest->describes(found.idx.size_bytes, found.bin.size_bytes)) {
    // The manifest outranks the stored checksums, which an older release leaves when it rewrites a dataset.
    check_against_manifest(prefix, found.idx, found.bin, *manifest);
  } else if (stored && *stored != found) {
    fail_against_checksums(prefix);
  }
  measure_documents(index);
  if (stored == found && checksum_of(draft) == checksum_of(checksums_path(prefix))) return Status::kUpToDate;

  lease.check();
  publish_file(draft, checksums_path(prefix));
  sync_directory(sidecar_directory(prefix));
  return Status::kAdded;
}

std::vector<ChecksumOutcome> list_datasets(const std::vector<std::string>& prefixes) {
  std::vector<ChecksumOutcome> datasets;
  std::set<std::string> folders;
  const auto add_once = [&](const std::string& prefix) {
    if (folders.insert(canonical_path(sidecar_directory(prefix))).second)
      datasets.push_back({prefix, Status::kFailed, {}});
  };
  for (const std::string& prefix : prefixes) {
    add_once(prefix);
    if (has_loss_mask(prefix)) add_once(loss_mask_prefix(prefix));
  }
  return datasets;
}

}  // namespace

std::vector<ChecksumOutcome> add_checksums(const std::vector<std::string>& prefixes) {
  std::vector<ChecksumOutcome> outcomes = list_datasets(prefixes);
  const auto add = [&](std::size_t i) {
    try {
      // Isolated, so that a thread that waits for one dataset's pieces does not open more datasets.
      outcomes[i].status = tbb::this_task_arena::isolate([&] { return add_to(outcomes[i].prefix); });
    } catch (const Error& error) {
      outcomes[i].error = error.what();
    }
  };
  in_parallel([&] { parallel_for(outcomes.size(), add); });  // Even one dataset's pieces use every core.
  return outcomes;
}

}  // namespace dcp
