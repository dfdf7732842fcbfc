#pragma once

#include <optional>

#include "dcp/preprocess.h"

namespace dcp::tools {

struct PreprocessFlags {
  PreprocessOptions options;
  TokenizerOptions tokenizer;
  bool distributed = false;
  std::optional<int> task_index;
  std::optional<int> task_count;
  int partitions = 1;
  bool keep_sequential_samples = false;
  bool json = false;
};

void run_preprocess(PreprocessFlags flags);

}  // namespace dcp::tools
