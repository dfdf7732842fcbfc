// What dcp-prepare-cache prints.
#pragma once

#include <string>

#include "dcp/index_cache.h"

namespace dcp::tools {

std::string to_table(const CacheReport& report, CacheAction action);
std::string to_json(const CacheReport& report, CacheAction action);

}  // namespace dcp::tools
