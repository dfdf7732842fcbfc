#pragma once

#include <string>
#include <vector>

#include "dcp/chat.h"

namespace dcp {

// Reads finished loss masks, so that the counts hold however many runs and tasks wrote them.
SupervisionCounts count_supervision(const std::vector<std::string>& mask_prefixes);

}  // namespace dcp
