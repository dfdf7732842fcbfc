// The loss mask of the chat dataset PREFIX is the uint8 dataset PREFIX_loss_mask, with a flag for each token.
//
// Thread safety: these only read, and may run concurrently.
#pragma once

#include <string>

#include "dcp/dataset_index.h"

namespace dcp {

inline constexpr const char* kLossMaskSuffix = "_loss_mask";

inline std::string loss_mask_prefix(const std::string& prefix) { return prefix + kLossMaskSuffix; }

// Returns whether the mask's .bin or .idx file exists.
bool has_loss_mask(const std::string& prefix);

// Throws unless the mask has the same sequence lengths as `tokens`. If both have manifests, it also throws
// unless they were made together.
void check_loss_mask(const DatasetIndex& tokens);
// Throws an Error that says that the dataset was written with a loss mask, which is no longer there.
[[noreturn]] void refuse_lost_loss_mask(const std::string& prefix);
// Throws an Error about the loss mask of a dataset. `prefix` names the dataset of tokens, not the mask.
[[noreturn]] void refuse_loss_mask(const std::string& prefix, const std::string& cause);

}  // namespace dcp
