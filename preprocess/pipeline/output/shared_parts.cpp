#include "pipeline/output/shared_parts.h"

#include <format>

#include "pipeline/output/checkpoint.h"
#include "pipeline/output/part_origins.h"
#include "pipeline/output/rejects.h"

namespace dcp {
namespace {

std::string shared_root(const Job& job) { return sidecar_directory(job.prefixes[0]) + "/work-" + job.id; }

// A run with another number of tasks cuts the input elsewhere, so its parts are kept apart.
std::string shared_directory(const Job& job) {
  const Plan plan = shared_plan(job);
  return std::format("{}/{}x{}", shared_root(job), plan.tasks, plan.lanes);
}

// A part's checkpoint is uploaded last, so it also shows that the part is finished.
std::string shared_checkpoint(const Job& job, int part) {
  return std::format("{}/finished/{}", shared_directory(job), part);
}

std::string shared_url_of(const Job& job, const std::string& local_path) {
  return shared_directory(job) + local_path.substr(job.directory().size());
}

// The files of a part besides its checkpoint, by their local paths. A shard goes straight to its final URL
// instead.
std::vector<std::string> files_of_part(const Job& job, int part) {
  std::vector<std::string> paths;
  const Checkpoint checkpoint = load_checkpoint(job, part).value_or(Checkpoint{});
  if (checkpoint.skipped_records != 0) paths.push_back(part_rejects_path(job, part));
  if (checkpoint.origins.size_bytes != 0) paths.push_back(part_origins_path(job, part));
  for (std::size_t key = 0; job.options.merge && key < job.prefixes.size(); ++key)
    paths.append_range(DatasetDraft::unsealed_files(job.draft_directory(part, key)));
  return paths;
}

void download_file(const std::string& url, const std::string& path) {
  create_directories(directory_of(path));
  copy_file_atomically(File::open(url), path);
}

}  // namespace

Plan shared_plan(const Job& job) {
  constexpr int kTypicalWorkers = 32;
  const int tasks = job.options.task.value_or(Task{}).count;
  return {tasks, job.options.merge ? choose_lanes(job.inputs, tasks, kTypicalWorkers) : 1};
}

void share_part(const Job& job, int part) {
  for (const std::string& path : files_of_part(job, part))
    copy_file_atomically(File::open(path), shared_url_of(job, path));
  copy_file_atomically(File::open(checkpoint_path(job, part)), shared_checkpoint(job, part));
}

bool is_part_shared(const Job& job, int part) {
  return file_status(shared_checkpoint(job, part)).has_value();
}

std::vector<std::string> list_shared_parts(const Job& job) {
  return list_directory(shared_directory(job) + "/finished");
}

void fetch_shared_parts(const Job& job) {
  for (int part = 0; part < shared_plan(job).parts(); ++part) {
    if (file_status(job.finished_marker(part))) continue;
    download_file(shared_checkpoint(job, part), checkpoint_path(job, part));
    for (const std::string& path : files_of_part(job, part)) download_file(shared_url_of(job, path), path);
    create_directories(job.finished_marker(part));
  }
}

void withdraw_part(const Job& job, int part) { remove_file(shared_checkpoint(job, part)); }

void remove_shared_parts(const Job& job) { try_remove_tree(shared_root(job)); }

}  // namespace dcp
