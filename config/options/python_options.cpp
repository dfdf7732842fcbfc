// The options that only Python takes. They are named as flags here, like all rows.
#include <algorithm>

#include "options/rows.h"

namespace dcp::config {
namespace {

// Resolves the options of a call that plans samples, but reads no dataset.
PackingOptions resolve_packing_alone(const Settings& settings, const Grid& grid, const std::string& caller) {
  BatchOptions job = settings.loader;
  job.grid = grid;
  job.sequence_packing_scheduler = Scheduler::kDefaultDynamicCp;
  resolve_packing(settings, job);
  if (!job.max_seqlen_per_dp_cp_rank) throw UsageError(caller + " needs --max-seqlen-per-dp-cp-rank");
  return job.packing_for(job.sequence_packing_scheduler.value_or(Scheduler::kDefaultDynamicCp));
}

}  // namespace

void add_python_rows(OptionTable& table, Settings& settings) {
  BatchFieldSettings& fields = settings.batch_fields;
  table.group("Loader and Dataset", kPythonLoader);
  table.add("--rank", settings.loader.rank, "The global rank whose batches are read.")
      .default_is("the rank that torch.distributed or torchrun gave this process");
  table.add_enum("--subset", settings.loader.split, {"train", "valid", "test"}, "The split to read.");
  table.add("--create-attention-mask", fields.create_attention_mask,
            "Adds Megatron's dense causal attention mask to each batch. All batches share one tensor.");
  table.add("--reset-attention-mask", fields.reset_attention_mask,
            "Adds a dense causal attention mask in which attention also stops at each EOD token.");
  // Only dcp_data.megatron uses these three.
  table.add("--sample-counts", settings.job.sample_counts, "").hidden();
  table.add("--cu-seqlens-by-row", fields.cu_seqlens_by_row, "").hidden();
  table.add("--dataset-id", fields.dataset_id, "").hidden();

  table.group("Rerouter", kPythonRerouter);
  table.add_enum("--route", settings.route, {"all_gather", "send_receive"},
                 "How tokens travel between ranks. With all_gather every rank receives every token, and with "
                 "send_receive a rank receives only its own slices.");
}

RerouteOptions resolve_rerouter(const Settings& settings, int ranks) {
  MegatronSizes sizes = settings.grid.sizes;
  if (sizes.cp < 1) throw UsageError("--context-parallel-size must be at least 1");
  sizes.dp = std::max(ranks / sizes.cp, 1);  // The Rerouter itself refuses a remainder.
  return {.packing = resolve_packing_alone(settings, Grid::megatron(sizes), "a Rerouter"),
          .fixed_shape_sequences = settings.loader.fixed_shape_sequences,
          .route = settings.route,
          .whole_rows = settings.loader.whole_rows};
}

PackingOptions resolve_planner(const Settings& settings, const std::optional<Grid>& grid) {
  const Grid chosen = grid ? *grid : Grid::megatron(settings.grid.sizes);
  PackingOptions options = resolve_packing_alone(settings, chosen, "a plan");
  // The estimate of a static scheduler's plan needs the cost model too.
  if (options.scheduler != Scheduler::kDefaultDynamicCp)
    options.cost = resolve_cost_model(settings, chosen.sizes().tp);
  check_options(options);
  return options;
}

}  // namespace dcp::config
