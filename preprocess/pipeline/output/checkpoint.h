// What a job stores so that it can go on later (see docs/reference/formats.md). Each file is replaced
// atomically.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "dcp/internal/dataset_draft.h"
#include "pipeline/job.h"
#include "pipeline/plan.h"

namespace dcp {

// How far a part has come.
struct Checkpoint {
  std::uint64_t slice = 0;       // The current slice of the part.
  std::uint64_t position = 0;    // The position in that slice.
  std::uint64_t lines = 0;       // The slice's lines before that position.
  std::uint64_t done_bytes = 0;  // The part's finished input, before decompression.
  std::uint64_t skipped_records = 0;
  std::uint64_t replaced_surrogates = 0;
  NamedCounts chat_counts = {};
  std::uint64_t rejects_bytes = 0;
  Checksum origins = {};            // The checksum of the part's origins so far.
  std::vector<DraftExtent> drafts;  // One for each key.
};

// Only a part's first slice can start inside a file, and that is the file in which the parts before it ended.
struct PartStart {
  std::size_t input = 0;
  std::uint64_t lines = 0;  // How many lines of that input the earlier parts have read.

  // Returns what turns a line of this part's slice of an input into a line of the whole input.
  std::uint64_t lines_before(std::size_t slice_input) const { return slice_input == input ? lines : 0; }
};

// `parts` are the last checkpoints of all the parts of the job.
std::vector<PartStart> find_part_starts(const Job& job, const std::vector<Checkpoint>& parts);

// How many parts the drafts of part 0 hold, itself included.
struct MergeCheckpoint {
  int parts = 1;
  std::vector<DraftExtent> drafts;
};

// Each load gives nothing where the file is missing or damaged.
std::optional<Plan> load_plan(const std::string& job_directory);
// The job's plan, which is `proposed` unless an earlier run or another task has stored one.
Plan agree_on_plan(const Job& job, const Plan& proposed);

std::string checkpoint_path(const Job& job, int part);
std::optional<Checkpoint> load_checkpoint(const Job& job, int part);
void store_checkpoint(const Job& job, int part, const Checkpoint& checkpoint);
void remove_checkpoint(const Job& job, int part);

std::optional<MergeCheckpoint> load_merge_checkpoint(const Job& job);
void store_merge_checkpoint(const Job& job, const MergeCheckpoint& checkpoint);
void remove_merge_checkpoint(const Job& job);

}  // namespace dcp
