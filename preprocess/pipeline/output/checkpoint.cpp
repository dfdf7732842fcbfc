#include "pipeline/output/checkpoint.h"

#include <algorithm>
#include <format>

#include "dcp/internal/stored_json.h"

namespace dcp {

// The member names are the stored keys: renaming one needs a new version.
DCP_STORED_MEMBERS(Plan, tasks, lanes)
DCP_STORED_MEMBERS(DraftExtent, counts, tokens)
// The first release stored no chat_counts and no origins.
DCP_STORED_OPTIONAL_MEMBERS(Checkpoint, slice, position, lines, done_bytes, skipped_records,
                            replaced_surrogates, chat_counts, rejects_bytes, origins, drafts)
DCP_STORED_MEMBERS(MergeCheckpoint, parts, drafts)

namespace {

constexpr int kVersion = 1;

// The fingerprint catches damage that leaves valid JSON, which would otherwise drop or repeat documents.
std::string fingerprint_of(const StoredJson& state) {
  const std::string text = state.dump();
  return fingerprint(std::as_bytes(std::span(text)));
}

std::string encode(const StoredJson& state) {
  return StoredJson{{"version", kVersion}, {"fingerprint", fingerprint_of(state)}, {"state", state}}.dump() +
         "\n";
}

template <typename State, typename Fits>
std::optional<State> load(const std::string& path, const Fits& fits) {
  if (!file_status(path)) return std::nullopt;
  try {
    const StoredJson json = parse_stored_json(read_file(path));
    if (json.at("version").get<int>() > kVersion) {
      throw Error(path + ": a later release of dcp began this job. Upgrade dcp, or delete the job's folder");
    }
    auto state = json.at("state").get<State>();
    // The fingerprint is of the state as it was stored, since an older release stored fewer members.
    if (json.at("fingerprint") != fingerprint_of(json.at("state")) || !fits(state)) return std::nullopt;
    return state;
  } catch (const StoredJson::exception&) {
    return std::nullopt;
  }
}

bool fit(const Job& job, const std::vector<DraftExtent>& drafts) {
  constexpr std::uint64_t kMostEntries = std::uint64_t{1} << 56;  // Keeps sizes from overflowing.
  for (std::size_t key = 0; key < drafts.size(); ++key) {
    const auto& [counts, tokens] = drafts[key];
    if (std::max({counts.documents, counts.sequences, counts.tokens}) > kMostEntries ||
        counts.tokens * size_of(job.dtype_of(key)) != tokens.size_bytes) {
      return false;
    }
  }
  return drafts.size() == job.prefixes.size();
}

std::string plan_path(const std::string& job_directory) { return job_directory + "/plan.json"; }
std::string merge_path(const Job& job) { return job.directory() + "/merge.json"; }

}  // namespace

std::vector<PartStart> find_part_starts(const Job& job, const std::vector<Checkpoint>& parts) {
  std::vector<PartStart> starts;
  PartStart next;
  for (int part = 0; part < std::ssize(parts); ++part) {
    starts.push_back(next);
    const std::vector<InputSlice> slices = slices_of_part(job.inputs, part, static_cast<int>(parts.size()));
    if (slices.empty()) continue;
    next = {slices.back().input, next.lines_before(slices.back().input) + parts[part].lines};
  }
  return starts;
}

std::optional<Plan> load_plan(const std::string& job_directory) {
  return load<Plan>(plan_path(job_directory), [](const Plan& plan) {
    return plan.tasks >= 1 && plan.tasks <= Plan::kMostTasks && plan.lanes >= 1 &&
           plan.lanes <= Plan::kMostLanes;
  });
}

Plan agree_on_plan(const Job& job, const Plan& proposed) {
  const std::string path = plan_path(job.directory());
  if (!file_status(path)) {
    create_directories(job.directory());
    PendingFile pending(path);
    const std::string text = encode(proposed);
    pending.file().write_at(0, std::as_bytes(std::span(text)));
    if (pending.publish_if_absent()) return proposed;
  }
  const std::optional<Plan> stored = load_plan(job.directory());
  if (!stored)
    throw Error(std::format("{}: the plan is damaged. Delete {} to start afresh", path, job.directory()));
  return *stored;
}

std::string checkpoint_path(const Job& job, int part) {
  return job.part_directory(part) + "/checkpoint.json";
}

std::optional<Checkpoint> load_checkpoint(const Job& job, int part) {
  return load<Checkpoint>(checkpoint_path(job, part), [&](const Checkpoint& checkpoint) {
    return checkpoint.slice < job.inputs.size() && fit(job, checkpoint.drafts);
  });
}
void store_checkpoint(const Job& job, int part, const Checkpoint& checkpoint) {
  write_file_atomically(checkpoint_path(job, part), encode(checkpoint));
}
void remove_checkpoint(const Job& job, int part) { remove_file(checkpoint_path(job, part)); }

std::optional<MergeCheckpoint> load_merge_checkpoint(const Job& job) {
  return load<MergeCheckpoint>(merge_path(job), [&](const MergeCheckpoint& checkpoint) {
    return checkpoint.parts >= 1 && fit(job, checkpoint.drafts);
  });
}
void store_merge_checkpoint(const Job& job, const MergeCheckpoint& checkpoint) {
  write_file_atomically(merge_path(job), encode(checkpoint));
  sync_directory(job.directory());  // The parts that it covers are deleted next.
}
void remove_merge_checkpoint(const Job& job) { remove_file(merge_path(job)); }

}  // namespace dcp
