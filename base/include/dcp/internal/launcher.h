// What the launcher of a job tells each process, through environment variables.
#pragma once

#include <optional>

namespace dcp {

inline constexpr int kMaxProcesses = 1 << 30;

struct LaunchedProcess {
  int rank = 0;
  int count = 1;
};

// Nothing if the variable is unset or empty. Throws UsageError if it is not a rank or a count.
std::optional<int> launcher_variable(const char* name);

// From the variables of Open MPI, MPICH or srun.
std::optional<LaunchedProcess> launched_process();

// From RANK and WORLD_SIZE, as torchrun sets them. Throws UsageError where several processes would all be
// rank 0. The launcher's own number is not taken in its place, since the framework may number them otherwise.
LaunchedProcess training_process();

}  // namespace dcp
