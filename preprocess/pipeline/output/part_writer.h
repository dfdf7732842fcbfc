// The stored state of one part: its drafts, its rejects, its origins and its checkpoints. It starts from the
// last checkpoint that is still good.
//
// Thread safety: drafts() follow DatasetDraft's rule, and may be used beside the other calls, which must not
// overlap.
#pragma once

#include <deque>
#include <future>
#include <optional>
#include <string_view>

#include "dcp/internal/lease.h"
#include "dcp/internal/origin_runs.h"
#include "pipeline/output/checkpoint.h"

namespace dcp {

// Opens the drafts of a part at these extents.
std::deque<DatasetDraft> open_drafts(const Job& job, int part, const std::vector<DraftExtent>& extents);
// With `read`, their checksums are compared too.
bool drafts_hold(const Job& job, int part, const std::vector<DraftExtent>& extents, bool read);

class PartWriter {
 public:
  // `lease` is that of the part's folder.
  PartWriter(const Job& job, int part, const Lease& lease);

  std::deque<DatasetDraft>& drafts() { return drafts_; }
  // The caller advances it over what has been written to the drafts.
  Checkpoint& state() { return state_; }
  void add_rejects(std::string_view lines);
  // `run.file` is the number of the input, and its lines count from the start of the slice.
  void add_origins(const OriginRun& run) { origins_.add(run); }
  // Makes state() cover the origins that were added. start_checkpoint() does this too.
  void flush_origins() { state_.origins = origins_.flush(); }

  // Stores the present state in the background, once the checkpoint before it is stored.
  void start_checkpoint();
  void wait_for_checkpoint();
  bool is_storing_checkpoint() const {
    return storing_.valid() && storing_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
  }

 private:
  const Job& job_;
  const int part_;
  const Lease& lease_;
  Checkpoint state_;
  std::deque<DatasetDraft> drafts_;
  OriginRunWriter origins_;
  std::optional<File> rejects_;
  std::future<void> storing_;  // Last, since its destructor waits for a thread that uses the rest.
};

}  // namespace dcp
