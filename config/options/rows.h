// The topics of the table of options. Each function declares one topic's rows. Its file also has the rules
// that resolve those rows.
#pragma once

#include <optional>

#include "dcp/config/option_table.h"
#include "dcp/config/resolve.h"
#include "dcp/error.h"

namespace dcp::config {

void add_preprocess_rows(OptionTable& table, Settings& settings);
void add_command_rows(OptionTable& table, Settings& settings);
void add_plan_rows(OptionTable& table, Settings& settings);
void add_find_rows(OptionTable& table, Settings& settings);
void add_python_rows(OptionTable& table, Settings& settings);
void add_job_rows(OptionTable& table, Settings& settings);
void add_continuation_rows(OptionTable& table, Settings& settings);
void add_grid_rows(OptionTable& table, Settings& settings);
void add_packing_rows(OptionTable& table, Settings& settings);
void add_cost_model_rows(OptionTable& table, Settings& settings);
void add_cache_rows(OptionTable& table, Settings& settings);
void add_tokenizer_rows(OptionTable& table, Settings& settings);
void add_megatron_rows(OptionTable& table);
void add_merge_rows(OptionTable& table, MergeOptions& merge);
void add_general_rows(OptionTable& table, Settings& settings);

// These are the parts of resolve_job() that belong to other topics.
// A size that the user gave wins over the same size in the torchtitan `file`.
Grid resolve_grid(const Settings& settings, std::optional<TorchtitanConfig> file);
bool is_data_parallel_size_known(const Settings& settings);
void check_world_size(const Settings& settings, const Grid& grid);
// `options` is a copy of `settings.loader` that already has its grid.
void resolve_packing(const Settings& settings, BatchOptions& options);
std::optional<TokenizerInfo> resolve_job_tokenizer(const Settings& settings);

}  // namespace dcp::config
