#include "preprocess/pipeline/work_folder.h"

#include <filesystem>

#include "format/src/lease.h"
#include "preprocess/pipeline/checkpoint.h"

namespace dcp {
namespace {

namespace fs = std::filesystem;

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
  const fs::path doomed = job_directory.parent_path() / ("discarded-" + unique_name());
  std::error_code ignored;
  fs::rename(job_directory, doomed, ignored);
  fs::remove_all(doomed, ignored);
}

}  // namespace

void remove_other_jobs(const Job& job) {
  for (const std::string& id : list_directory(job.work_root())) {
    const fs::path directory = fs::path(job.work_root()) / id;
    if (id != job.id && !has_live_task(directory)) discard(directory);
  }
}

void remove_work(const Job& job) {
  discard(job.directory());
  remove_other_jobs(job);
  remove_directory_if_empty(job.work_root());
}

void remove_work_unless_resumable(const Job& job, const Plan& plan) {
  for (int part = 0; part < plan.parts() && job.is_repeatable(); ++part) {
    if (load_checkpoint(job, part) || job.is_sealed(part)) return;
  }
  if (!has_live_task(job.directory())) remove_work(job);
}

}  // namespace dcp
