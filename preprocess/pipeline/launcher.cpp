#include "dcp/internal/launcher.h"

#include <algorithm>

#include "dcp/preprocess.h"

namespace dcp {
namespace {

std::optional<Task> array_element() {
  const std::optional<int> id = launcher_variable("SLURM_ARRAY_TASK_ID");
  const std::optional<int> count = launcher_variable("SLURM_ARRAY_TASK_COUNT");
  if (!id || !count) return std::nullopt;
  const std::int64_t first = launcher_variable("SLURM_ARRAY_TASK_MIN").value_or(0);
  const std::int64_t step = std::max(1, launcher_variable("SLURM_ARRAY_TASK_STEP").value_or(1));
  const std::int64_t last = first + (*count - 1) * step;
  const std::optional<int> stated_last = launcher_variable("SLURM_ARRAY_TASK_MAX");
  // In a list such as --array=3,7,8, an element cannot know its place.
  if (*id < first || *id > last || stated_last.value_or(last) != last) return Task{*count, std::nullopt};
  return Task{*count, (*id - first) / step};
}

}  // namespace

Task task_from_environment() {
  const std::optional<Task> element = array_element();
  const std::optional<LaunchedProcess> process = launched_process();
  if (!element && !process) {
    throw UsageError(
        "--distributed: no mpirun, srun or Slurm job array started this process. With another launcher, give "
        "--task-index and --task-count");
  }
  const Task outer = element.value_or(Task{1, 0});
  const LaunchedProcess inner = process.value_or(LaunchedProcess{});
  if (std::int64_t{outer.count} * inner.count > kMaxProcesses)
    throw UsageError("--distributed: there are too many tasks");
  Task task{outer.count * inner.count, std::nullopt};
  if (outer.index) task.index = *outer.index * inner.count + inner.rank;
  return task;
}

}  // namespace dcp
