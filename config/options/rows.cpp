#include "options/rows.h"

namespace dcp::config {

OptionTable::OptionTable(EntryPoint entry_point, Settings& settings)
    : entry_point_(entry_point), given_(settings.given) {
  settings.entry_point = entry_point;
  // The groups appear in this order in --help and in the reference.
  add_preprocess_rows(*this, settings);
  add_command_rows(*this, settings);
  add_plan_rows(*this, settings);
  add_python_rows(*this, settings);
  add_job_rows(*this, settings);
  add_continuation_rows(*this, settings);
  add_grid_rows(*this, settings);
  add_packing_rows(*this, settings);
  add_cost_model_rows(*this, settings);
  add_cache_rows(*this, settings);
  add_tokenizer_rows(*this, settings);
  add_megatron_rows(*this);
  add_general_rows(*this, settings);
}

}  // namespace dcp::config
