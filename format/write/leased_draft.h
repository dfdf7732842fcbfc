// A draft that lasts for one run: it holds its dataset's lease, and leaves nothing unless it is published.
#pragma once

#include <filesystem>
#include <string>

#include "dcp/internal/dataset_draft.h"
#include "dcp/internal/lease.h"

namespace dcp {

class LeasedDraft {
 public:
  LeasedDraft(const std::string& prefix, DType dtype, bool multimodal)
      : prefix_(prefix),
        lease_(sidecar_directory(prefix)),
        folder_(sidecar_directory(prefix) + "/draft"),
        draft_(folder_.path, dtype, multimodal) {}

  DatasetDraft* operator->() { return &draft_; }

  Manifest seal(const DraftExtent& whole, Provenance provenance) {
    lease_.check();
    return draft_.seal(whole, std::move(provenance));
  }
  void publish() {
    lease_.check();
    DatasetDraft::publish(folder_.path, prefix_);
  }

 private:
  // Each run has its own folder in `parent`, so one that lost its lease cannot harm its successor.
  struct Folder {
    explicit Folder(const std::string& parent) : path(parent + "/" + unique_name()) { remove_tree(parent); }
    Folder(const Folder&) = delete;
    Folder& operator=(const Folder&) = delete;
    ~Folder() {
      std::error_code ignored;
      std::filesystem::remove_all(path, ignored);
      remove_directory_if_empty(directory_of(path));
    }
    const std::string path;
  };

  const std::string prefix_;
  const Lease lease_;
  const Folder folder_;
  DatasetDraft draft_;
};

}  // namespace dcp
