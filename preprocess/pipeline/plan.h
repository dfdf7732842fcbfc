// How a job is cut into parts: runs of the input that are tokenized apart and then joined in order.
#pragma once

#include <vector>

#include "input/slice.h"

namespace dcp {

// A task runs several parts side by side, in lanes, where one decompressor could not feed all its workers.
// Task t has the parts from t * lanes up to (t + 1) * lanes.
struct Plan {
  static constexpr int kMostTasks = 32767;  // The most datasets that Megatron blends.
  static constexpr int kMostLanes = 16;

  int tasks = 1;
  int lanes = 1;

  int parts() const { return tasks * lanes; }
};

int choose_lanes(const std::vector<InputFile>& inputs, int tasks, int workers);

// Parts are balanced by bytes. A file that cannot be split goes to the part that holds its middle.
std::vector<InputSlice> slices_of_part(const std::vector<InputFile>& inputs, int part, int parts);

}  // namespace dcp
