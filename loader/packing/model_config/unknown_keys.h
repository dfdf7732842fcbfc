// Stops on a key of a config.json that could change attention in a way that dcp does not know.
#pragma once

#include "dcp/cost_model.h"
#include "packing/model_config/config_file.h"

namespace dcp::packing {

// Files have hundreds of keys that do not matter, so a key is judged by the words of its name. `shape` is
// what has been read from the file.
void refuse_unknown_keys(const ConfigFile& config, const ModelShape& shape);

}  // namespace dcp::packing
