// Finds out which kind of attention each of a model's layers has.
#pragma once

#include "dcp/cost_model.h"
#include "packing/model_config/config_file.h"

namespace dcp::packing {

// Sets the number of layers, how many are of each kind, and the window of the local ones. It refuses a file
// that has another kind of layer, or that leaves the kinds to the model's code.
void read_layer_kinds(const ConfigFile& config, ModelShape& shape);

}  // namespace dcp::packing
