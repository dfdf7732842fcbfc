// dcp-preprocess's flags, which are also the keywords of Python's preprocess().
#pragma once

#include <optional>

#include "common/command.h"
#include "dcp/preprocess.h"

namespace dcp::tools {

struct PreprocessFlags {
  PreprocessOptions options;
  TokenizerOptions tokenizer;
  bool sft = false;
  ChatOptions chat;
  bool distributed = false;
  std::optional<int> task_index;
  std::optional<int> task_count;
  int partitions = 1;
  std::optional<std::int64_t> max_documents;
  bool keep_sequential_samples = false;
  bool use_gigatoken = false;
  bool json = false;
};

void add_preprocess_flags(Command& command, PreprocessFlags& flags);

}  // namespace dcp::tools
