#pragma once

#include "dcp/merge.h"

namespace dcp::tools {

void run_merge(MergeOptions options, bool json);

}  // namespace dcp::tools
