// What dcp-plan --fit does.
#pragma once

#include "dcp/config/settings.h"

namespace dcp::tools {

void run_fit(const config::Settings& settings);

}  // namespace dcp::tools
