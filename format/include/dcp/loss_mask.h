// The loss mask of the chat dataset PREFIX is the uint8 dataset PREFIX_loss_mask, with a flag for each token.
//
// Thread safety: these only read, and may run concurrently.
#pragma once

#include <string>

#include "dcp/dataset_index.h"

namespace dcp {

inline constexpr const char* kLossMaskSuffix = "_loss_mask";

inline std::string loss_mask_prefix(const std::string& prefix) { return prefix + kLossMaskSuffix; }

// Whether either of the mask's files exists.
bool has_loss_mask(const std::string& prefix);

// Throws unless the mask has the shape of `tokens` and, as far as manifests tell, was made with them.
void check_loss_mask(const DatasetIndex& tokens);
// `prefix` is that of the tokens.
[[noreturn]] void refuse_loss_mask(const std::string& prefix, const std::string& cause);

}  // namespace dcp
