#include <charconv>
#include <cstdlib>
#include <format>
#include <string_view>

#include "dcp/preprocess.h"

namespace dcp {
namespace {

constexpr int kMostValue = 1 << 30;

std::optional<int> variable(const char* name) {
  const char* const value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  const std::string_view text = value;
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < 0 || number > kMostValue) {
    throw UsageError(std::format("--distributed: {} is \"{}\", which is not a rank or a count", name, text));
  }
  return number;
}

std::optional<Task> from_pair(const char* rank_name, const char* size_name) {
  const std::optional<int> rank = variable(rank_name);
  const std::optional<int> size = variable(size_name);
  if (!rank || !size) return std::nullopt;
  if (*rank >= *size) {
    throw UsageError(
        std::format("--distributed: {} is {}, but {} is {}", rank_name, *rank, size_name, *size));
  }
  return Task{*size, rank};
}

// MPI comes first: under Slurm, mpirun's processes inherit the variables of its own daemons.
std::optional<Task> launched_process() {
  if (const auto task = from_pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")) return task;
  if (const auto task = from_pair("PMI_RANK", "PMI_SIZE")) return task;
  if (const auto task = from_pair("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")) return task;
  // A batch script or an interactive shell sees its allocation's task count, but is a single process.
  if (std::getenv("SLURM_JOB_NODELIST") != nullptr && std::getenv("SLURM_STEP_NODELIST") == nullptr)
    return Task{1, 0};
  return from_pair("SLURM_PROCID", "SLURM_NTASKS");
}

std::optional<Task> array_element() {
  const std::optional<int> id = variable("SLURM_ARRAY_TASK_ID");
  const std::optional<int> count = variable("SLURM_ARRAY_TASK_COUNT");
  if (!id || !count) return std::nullopt;
  const std::int64_t first = variable("SLURM_ARRAY_TASK_MIN").value_or(0);
  const std::int64_t step = std::max(1, variable("SLURM_ARRAY_TASK_STEP").value_or(1));
  const std::int64_t last = first + (*count - 1) * step;
  const std::optional<int> stated_last = variable("SLURM_ARRAY_TASK_MAX");
  // In a list such as --array=3,7,8, an element cannot know its place.
  if (*id < first || *id > last || stated_last.value_or(last) != last) return Task{*count, std::nullopt};
  return Task{*count, (*id - first) / step};
}

}  // namespace

Task task_from_environment() {
  const std::optional<Task> element = array_element();
  const std::optional<Task> process = launched_process();
  if (!element && !process) {
    throw UsageError(
        "--distributed: no mpirun, srun or Slurm job array started this process. With another launcher, give "
        "--task-index and --task-count");
  }
  const Task outer = element.value_or(Task{1, 0});
  const Task inner = process.value_or(Task{1, 0});
  if (std::int64_t{outer.count} * inner.count > kMostValue)
    throw UsageError("--distributed: there are too many tasks");
  Task task{outer.count * inner.count, std::nullopt};
  if (outer.index && inner.index) task.index = *outer.index * inner.count + *inner.index;
  return task;
}

}  // namespace dcp
