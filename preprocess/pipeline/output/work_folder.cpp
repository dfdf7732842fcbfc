#include "pipeline/output/work_folder.h"

#include <algorithm>
#include <filesystem>

#include "dcp/internal/lease.h"
#include "pipeline/output/checkpoint.h"

namespace dcp {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDiscarded = "discarded-";

bool has_live_task(const fs::path& job_directory) {
  try {
    for (const std::string& name : list_directory(job_directory)) {
      if (file_status(job_directory / name / "lease")) const Lease probe(job_directory / name);
    }
    return false;
  } catch (const Error&) {
    return true;
  }
}

// Renamed first, so that no later run finds half a job.
void discard(const fs::path& job_directory) {
  const fs::path doomed = job_directory.parent_path() / (kDiscarded + unique_name());
  try {
    rename_file(job_directory, doomed);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): NFS may report a failure for a rename that it has
                            // made.
  }
  try_remove_tree(doomed);
}

bool has_checkpoint(const fs::path& job_directory) {
  return std::ranges::any_of(list_directory(job_directory), [&](const std::string& name) {
    return file_status(job_directory / name / "checkpoint.json").has_value();
  });
}

bool is_shared_by_tasks(const fs::path& job_directory) try {
  return load_plan(job_directory).value_or(Plan()).tasks > 1;
} catch (const Error&) {
  return true;
}

}  // namespace

std::vector<std::string> remove_other_jobs(const Job& job, bool has_published) {
  std::vector<std::string> notes;
  for (const std::string& id : list_directory(job.work_root())) {
    const fs::path directory = fs::path(job.work_root()) / id;
    if (id == job.id || has_live_task(directory)) continue;
    if (id.starts_with(kDiscarded) || !has_checkpoint(directory)) {
      discard(directory);
    } else if (has_published && (job.options.overwrite || !is_shared_by_tasks(directory))) {
      discard(directory);
      notes.emplace_back("deleted the unfinished work of a job with other inputs or settings");
    } else {
      notes.push_back(directory.string() +
                      " holds the unfinished work of a job with other inputs or settings. "
                      "Delete it if that job is not to go on");
    }
  }
  remove_directory_if_empty(job.work_root());
  return notes;
}

bool has_leftovers(const Job& job) {
  return std::ranges::any_of(list_directory(job.work_root()), [&](const std::string& id) {
    return id == job.id || id.starts_with(kDiscarded);
  });
}

void remove_work(const Job& job) {
  discard(job.directory());
  remove_directory_if_empty(job.work_root());
}

void remove_work_unless_resumable(const Job& job, const Plan& plan) {
  for (int part = 0; part < plan.parts() && job.is_repeatable(); ++part) {
    if (load_checkpoint(job, part) || job.is_sealed(part)) return;
  }
  if (!has_live_task(job.directory())) remove_work(job);
}

}  // namespace dcp
