#include "pipeline/output/part_writer.h"

#include <ranges>

#include "pipeline/output/part_origins.h"
#include "pipeline/output/rejects.h"

namespace dcp {
namespace {

Checkpoint starting_point(const Job& job, int part) {
  if (const std::optional<Checkpoint> stored = load_checkpoint(job, part)) {
    const FileStatus rejects = file_status(part_rejects_path(job, part)).value_or(FileStatus{});
    if (rejects.size_bytes >= stored->rejects_bytes &&
        (stored->skipped_records == 0 || job.options.skip_bad_records) &&
        has_intact_origins(job, part, *stored) && drafts_hold(job, part, stored->drafts, /*read=*/true)) {
      return *stored;
    }
    remove_checkpoint(job, part);
  }
  return {.drafts = std::vector<DraftExtent>(job.prefixes.size())};
}

}  // namespace

std::deque<DatasetDraft> open_drafts(const Job& job, int part, const std::vector<DraftExtent>& extents) {
  std::deque<DatasetDraft> drafts;
  // The last one is unsealed first, since it speaks for all.
  for (std::size_t key = extents.size(); key-- > 0;) {
    drafts.emplace_front(job.draft_directory(part, key), job.dtype_of(key), /*multimodal=*/false,
                         extents[key]);
  }
  return drafts;
}

bool drafts_hold(const Job& job, int part, const std::vector<DraftExtent>& extents, bool read) {
  const auto holds = read ? DatasetDraft::is_intact : DatasetDraft::holds;
  for (std::size_t key = 0; key < extents.size(); ++key) {
    if (!holds(job.draft_directory(part, key), extents[key])) return false;
  }
  return true;
}

PartWriter::PartWriter(const Job& job, int part, const Lease& lease)
    : job_(job),
      part_(part),
      lease_(lease),
      state_(starting_point(job, part)),
      drafts_(open_drafts(job, part, state_.drafts)),
      origins_(part_origins_path(job, part), state_.origins) {
  if (job.options.skip_bad_records) rejects_ = File::open_for_update(part_rejects_path(job, part));
}

void PartWriter::add_rejects(std::string_view lines) {
  if (rejects_) rejects_->write_at(state_.rejects_bytes, std::as_bytes(std::span(lines)));
  state_.rejects_bytes += lines.size();
}

void PartWriter::start_checkpoint() {
  wait_for_checkpoint();
  flush_origins();
  storing_ = std::async(std::launch::async | std::launch::deferred, [this, state = state_] {
    for (auto&& [draft, extent] : std::views::zip(drafts_, state.drafts)) draft.sync(extent);
    origins_.file().sync();
    if (rejects_) rejects_->sync();
    lease_.check();
    store_checkpoint(job_, part_, state);
  });
  // It is deferred if the system refused the thread.
  if (storing_.wait_for(std::chrono::seconds(0)) == std::future_status::deferred) wait_for_checkpoint();
}

void PartWriter::wait_for_checkpoint() {
  if (storing_.valid()) storing_.get();
}

}  // namespace dcp
