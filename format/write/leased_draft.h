// A draft that lasts for one run: it holds its dataset's lease, and leaves nothing unless it is published.
#pragma once

#include <string>

#include "dcp/internal/dataset_draft.h"
#include "dcp/internal/lease.h"
#include "dcp/internal/work_path.h"

namespace dcp {

class LeasedDraft {
 public:
  // It keeps an absolute path, since the process may change its working directory before it publishes.
  LeasedDraft(const std::string& prefix, DType dtype, bool multimodal)
      : prefix_(absolute_prefix(prefix)),
        lease_(work_path(sidecar_directory(prefix_))),
        folder_(work_path(sidecar_directory(prefix_)) + "/draft"),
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
      try_remove_tree(path);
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
