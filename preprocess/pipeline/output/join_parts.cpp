#include "pipeline/output/join_parts.h"

#include "pipeline/output/outputs.h"
#include "pipeline/output/part_origins.h"
#include "pipeline/output/part_writer.h"
#include "pipeline/output/rejects.h"
#include "pipeline/output/shared_parts.h"

namespace dcp {
namespace {

// Marks parts as still to do.
[[noreturn]] void fail_damaged(const Job& job, int first_part, int end_part) {
  for (int part = first_part; part < end_part; ++part) {
    remove_tree(job.finished_marker(part));
    remove_checkpoint(job, part);
    if (job.shares_parts()) withdraw_part(job, part);
  }
  if (first_part == 0) remove_merge_checkpoint(job);
  throw Error(job.part_directory(first_part) +
              ": this finished part was damaged. Run the command again to redo it");
}

void append_part(const Job& job, int part, const Checkpoint& finished, std::deque<DatasetDraft>& drafts,
                 MergeCheckpoint& merged) {
  if (!drafts_hold(job, part, finished.drafts, /*read=*/false)) fail_damaged(job, part, part + 1);
  for (std::size_t key = 0; key < drafts.size(); ++key) {
    const DraftExtent copied = drafts[key].append_draft(job.draft_directory(part, key), finished.drafts[key]);
    if (copied.tokens != finished.drafts[key].tokens) fail_damaged(job, part, part + 1);
    merged.drafts[key].append(copied);
    drafts[key].sync(merged.drafts[key]);
  }
  merged.parts = part + 1;
  store_merge_checkpoint(job, merged);
  for (std::size_t key = 0; key < drafts.size(); ++key) remove_tree(job.draft_directory(part, key));
}

}  // namespace

void join_parts(const Job& job, const Plan& plan, const Meter& meter, bool is_fresh) {
  std::vector<Checkpoint> parts;
  Checkpoint whole;
  std::optional<MergeCheckpoint> stored = load_merge_checkpoint(job);
  if (stored && stored->parts > plan.parts()) stored.reset();
  for (int part = 0; part < plan.parts(); ++part) {
    refresh_directory(job.part_directory(part));
    std::optional<Checkpoint> finished = load_checkpoint(job, part);
    if (finished && !has_intact_origins(job, part, *finished)) finished.reset();
    if (!finished && stored && part < stored->parts) fail_damaged(job, 0, stored->parts);
    if (!finished || (!job.options.merge && lacks_shard(job, part, *finished)))
      fail_damaged(job, part, part + 1);
    whole.skipped_records += finished->skipped_records;
    whole.replaced_surrogates += finished->replaced_surrogates;
    add_counts(finished->chat_counts, whole.chat_counts);
    parts.push_back(*finished);
  }
  gather_rejects(job, parts);
  check_has_content(job, parts);
  if (!job.options.merge) {
    add_origins_to_shards(job, parts);
    return remove_surplus_shards(job, plan.parts());
  }

  MergeCheckpoint merged = stored.value_or(MergeCheckpoint{1, parts[0].drafts});
  if (!drafts_hold(job, 0, merged.drafts, /*read=*/!is_fresh)) fail_damaged(job, 0, merged.parts);
  std::deque<DatasetDraft> drafts = open_drafts(job, 0, merged.drafts);
  for (int part = merged.parts; part < plan.parts(); ++part) {
    meter.throw_if_stopped();
    append_part(job, part, parts[part], drafts, merged);
  }
  whole.drafts = merged.drafts;
  gather_origins(job, parts, drafts);
  seal_drafts(job, drafts, whole, slices_of_part(job.inputs, 0, 1));
}

}  // namespace dcp
