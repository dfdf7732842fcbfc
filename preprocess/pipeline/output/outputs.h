// The datasets that a job leaves: one for each key or, unmerged, a folder of shards for each key.
#pragma once

#include <deque>
#include <vector>

#include "pipeline/output/checkpoint.h"

namespace dcp {

// If this very job's datasets are all in place, describes them in `report` and returns true.
bool find_outputs(const Job& job, PreprocessReport& report);
// Throws if another dataset is in the way and the options do not allow replacing it.
void check_may_replace(const Job& job);
// Throws if every record was skipped, or if a dataset without tokens would replace one that has some.
// Call it after gather_rejects().
void check_has_content(const Job& job, const std::vector<Checkpoint>& parts);

// Gives each draft its index and manifest. `content` says what they hold, which came from `slices`.
void seal_drafts(const Job& job, std::deque<DatasetDraft>& drafts, const Checkpoint& content,
                 const std::vector<InputSlice>& slices);
// Makes the sealed drafts of a part into shards in the job's folder. Object storage cannot rename a folder,
// so there they go straight to their final URLs, and only the list of shards appears last.
void stage_shards(const Job& job, int part);
// Whether a shard that was staged has gone missing, or no longer holds what `finished` says.
bool lacks_shard(const Job& job, int part, const Checkpoint& finished);
// Gives each staged shard its origins. `parts` are the last checkpoints of all the parts.
void add_origins_to_shards(const Job& job, const std::vector<Checkpoint>& parts);
// Removes the shards that a run of this job with more tasks has uploaded.
void remove_surplus_shards(const Job& job, int parts);

// Moves the sealed drafts of part 0, or the staged shards, into place. If it is interrupted, calling it again
// completes it.
void publish_outputs(const Job& job, PreprocessReport& report);

}  // namespace dcp
