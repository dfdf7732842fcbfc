#include "options/rows.h"

namespace dcp::config {

void add_all_rows(OptionTable& table, Settings& settings) {
  // The groups appear in this order in --help and in the reference.
  add_preprocess_rows(table, settings);
  add_command_rows(table, settings);
  add_plan_rows(table, settings);
  add_find_rows(table, settings);
  add_python_rows(table, settings);
  add_job_rows(table, settings);
  add_continuation_rows(table, settings);
  add_grid_rows(table, settings);
  add_packing_rows(table, settings);
  add_cost_model_rows(table, settings);
  add_cache_rows(table, settings);
  add_tokenizer_rows(table, settings);
  add_megatron_rows(table);
  add_general_rows(table, settings);
}

}  // namespace dcp::config
