// Finds the datasets that a merge joins, and checks that they go together, before anything is copied.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dcp/file.h"
#include "dcp/merge.h"

namespace dcp {

// Its index is not kept: there may be more inputs than a process may map.
struct MergePart {
  std::string prefix;
  DType dtype;
  FileStatus idx;
  FileStatus bin;
  std::optional<Manifest> manifest;
  std::uint64_t uncovered_sequences = 0;
  bool is_from_folder = false;  // The user named its folder, and not the dataset.
};

struct MergeInputs {
  std::vector<MergePart> parts;
  std::vector<MergePart> masks;  // One for each part, or none.
  Provenance provenance;         // Of the whole.
};

MergeInputs find_merge_inputs(const MergeOptions& options, std::vector<std::string>& notes);

}  // namespace dcp
