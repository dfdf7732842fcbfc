// The files that are generated from the table of options.
#pragma once

#include <string>

#include "dcp/config/option_table.h"

namespace dcp::config {

// The text of docs/reference/options.md.
std::string reference_page(const OptionTable& table);
// The text of python/dcp_data/_keywords.py.
std::string keyword_types(const OptionTable& table);

}  // namespace dcp::config
