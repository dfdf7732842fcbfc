// Finds documents that a merge would take twice.
#pragma once

#include <string>
#include <vector>

#include "merge/merge_inputs.h"

namespace dcp {

bool is_same_dataset(const std::string& prefix, const std::string& other_prefix);

// Naming a dataset twice may be meant, and gets a note. Merging it with an earlier merge of itself is a slip,
// and an Error, even if the datasets have been moved, copied or renamed since.
void check_duplicates(const std::vector<MergePart>& parts, std::vector<std::string>& notes);

}  // namespace dcp
