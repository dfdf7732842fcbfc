// merge_datasets() joins datasets end to end, and writes the same bytes as Megatron's merge_datasets.py. It
// also joins the loss masks of chat datasets, and the documents' origins. The output appears only when it is
// complete.
//
// Thread safety: calls may run concurrently; a second one with the same output is refused.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "dcp/manifest.h"

namespace dcp {

struct MergeOptions {
  // Each input is a prefix or a folder. A folder stands for its datasets, sorted by name.
  std::vector<std::string> inputs;
  std::string output_prefix;
  bool multimodal = false;
  bool overwrite = false;
  // Called after each input.
  std::function<void(std::uint64_t done_bytes, std::uint64_t total_bytes)> on_progress = {};
};

struct MergeReport {
  bool up_to_date = false;  // Nothing was done, because an earlier run had done it.
  std::vector<std::string> merged_prefixes;
  Manifest manifest;
  std::vector<std::string> notes;
};

MergeReport merge_datasets(const MergeOptions& options);

}  // namespace dcp
