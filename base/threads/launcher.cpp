#include "dcp/internal/launcher.h"

#include <charconv>
#include <cstdlib>
#include <format>
#include <string_view>

#include "dcp/error.h"

namespace dcp {
namespace {

std::optional<LaunchedProcess> from_pair(const char* rank_name, const char* size_name) {
  const std::optional<int> rank = launcher_variable(rank_name);
  const std::optional<int> size = launcher_variable(size_name);
  if (!rank || !size) return std::nullopt;
  if (*rank >= *size) {
    throw UsageError(
        std::format("the environment variable {} is {}, but {} is {}", rank_name, *rank, size_name, *size));
  }
  return LaunchedProcess{*rank, *size};
}

[[noreturn]] void refuse_duplicate_ranks(const std::string& cause) {
  throw UsageError(
      cause +
      ", so several processes would read the samples of rank 0. Call "
      "torch.distributed.init_process_group() first, set RANK and WORLD_SIZE in each process, or "
      "give rank= and grid=");
}

}  // namespace

std::optional<int> launcher_variable(const char* name) {
  const char* const value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  const std::string_view text = value;
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < 0 || number > kMaxProcesses) {
    throw UsageError(
        std::format("the environment variable {} is \"{}\", which is not a rank or a count", name, text));
  }
  return number;
}

// MPI comes first: under Slurm, mpirun's processes inherit the variables of its own daemons.
std::optional<LaunchedProcess> launched_process() {
  if (const auto process = from_pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")) return process;
  if (const auto process = from_pair("PMI_RANK", "PMI_SIZE")) return process;
  if (const auto process = from_pair("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")) return process;
  // A batch script or an interactive shell sees its allocation's task count, but is a single process.
  if (std::getenv("SLURM_JOB_NODELIST") != nullptr && std::getenv("SLURM_STEP_NODELIST") == nullptr)
    return LaunchedProcess{};
  return from_pair("SLURM_PROCID", "SLURM_NTASKS");
}

LaunchedProcess training_process() {
  const std::optional<int> rank = launcher_variable("RANK");
  const int count = launcher_variable("WORLD_SIZE").value_or(1);
  // torchrun numbers its own processes, whatever started torchrun.
  if (rank && (*rank > 0 || std::getenv("TORCHELASTIC_RUN_ID") != nullptr)) return {*rank, count};
  const LaunchedProcess launched = launched_process().value_or(LaunchedProcess{});
  if (!rank && launched.count > 1)
    refuse_duplicate_ranks(
        std::format("srun or mpirun started {} processes, but RANK is not set", launched.count));
  if (!rank && count > 1 && launcher_variable("LOCAL_RANK"))
    refuse_duplicate_ranks(std::format("WORLD_SIZE is {} and LOCAL_RANK is set, but RANK is not", count));
  // A batch script that exports RANK gives the same value to every task.
  if (launched.rank > 0)
    refuse_duplicate_ranks(std::format("RANK is 0 in process {} of srun or mpirun", launched.rank));
  return {0, count};
}

}  // namespace dcp
