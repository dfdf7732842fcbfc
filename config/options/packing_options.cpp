// The options for packing variable-length samples.
#include <algorithm>
#include <charconv>

#include "options/rows.h"

namespace dcp::config {
namespace {

void add_scheduler_rows(OptionTable& table, LoaderOptions& loader, PackingSettings& packing) {
  table.group("Packing", kPackers);
  Words schedulers;
  for (const Scheduler scheduler : kSchedulers) schedulers.emplace_back(name_of(scheduler));
  table
      .add(
          "--sequence-packing-scheduler", packing.scheduler,
          "Packs several variable-length samples into each micro-batch. dp_balanced is Megatron's scheduler, "
          "best_fit fills the packs more tightly, and default_dynamic_cp also chooses a context-parallel "
          "size for "
          "each pack.")
      .one_of(schedulers);
  table
      .add("--dynamic-context-parallel", packing.dynamic_context_parallel,
           "Selects the scheduler default_dynamic_cp.")
      .alias("--hybrid-context-parallel");
  table
      .add("--max-seqlen-per-dp-cp-rank", loader.max_seqlen_per_dp_cp_rank,
           "The maximum number of tokens on one rank in one micro-batch, including padding.")
      .default_is("just enough for a sample of --seq-length tokens");
  table.add("--min-dynamic-context-parallel-size", loader.min_dynamic_context_parallel_size,
            "The smallest context-parallel size that default_dynamic_cp may choose.");
  table.add(
      "--dynamic-group-sizes", loader.dynamic_group_sizes,
      "The context-parallel sizes that default_dynamic_cp may choose, such as 1,2,4. It may always choose "
      "all ranks together.");
  table
      .add("--microbatch-group-size-per-virtual-pipeline-stage", loader.microbatch_multiple,
           "Makes the number of micro-batches in each step a multiple of N.")
      .default_is("the pipeline-parallel size if there are virtual stages, otherwise 1");
  table.add(
      "--num-virtual-stages-per-pipeline-rank", packing.virtual_stages,
      "The number of model chunks on each pipeline stage. A number above 1 means the interleaved schedule.");
  table
      .add("--planned-pipeline-stages", loader.planned_pipeline_stages,
           "The number of pipeline stages for which default_dynamic_cp sizes and orders the micro-batches. "
           "With 1, it ignores the pipeline.")
      .default_is("the pipeline-parallel size");
  table.add("--sequence-parallel", loader.sequence_parallel,
            "Pads samples further, so that the tensor-parallel ranks can split them evenly.");
  table
      .add("--varlen-sbhd-validation", packing.varlen_sbhd_validation,
           "Turns packing off, so that each sample is a padded row of its own.")
      .only(kJobs | kPythonRerouter);
}

// These describe the model. dcp reads them to learn whether the pipeline has virtual stages.
void add_pipeline_rows(OptionTable& table, PackingSettings& packing) {
  table
      .add("--num-layers-per-virtual-pipeline-stage", packing.layers_per_virtual_stage,
           "A number above 0 tells dcp that the pipeline has virtual stages.")
      .hidden();
  table
      .add_unstored("--pipeline-model-parallel-layout",
                    "dcp does not parse the layout, so a job that packs must also give "
                    "--microbatch-group-size-per-virtual-pipeline-stage.")
      .hidden();
  table
      .add("--hybrid-layer-pattern", packing.hybrid_layer_pattern,
           "A hybrid model's layers. dcp reads from it whether there are virtual stages or multi-token "
           "prediction, and gives its layers to the cost model.")
      .alias("--hybrid-override-pattern")
      .hidden();
}

void set_pack_alignment(const std::string& word, PackPadding& padding) {
  padding.to_max = word == "max";
  if (padding.to_max) return;
  const char* const end = word.data() + word.size();
  std::int32_t number = 0;
  if (std::from_chars(word.data(), end, number).ptr != end || number < 1)
    throw UsageError("--pad-packed-seq-alignment must be max or from 1 to 2147483647, not " + word);
  padding.alignment = number;
}

void add_padding_rows(OptionTable& table, LoaderOptions& loader, PackingSettings& packing) {
  table.group("Padding and layout", kPackers);
  table
      .add_parsed(
          "--pad-packed-seq-alignment N",
          [&loader](const Option&, const std::string& word) {
            set_pack_alignment(word, loader.pack_padding);
          },
          "Pads each rank's part of a pack to a multiple of N tokens. The value max pads it to "
          "--max-seqlen-per-dp-cp-rank.")
      .python_type(R"(int | Literal["max"])");
  table.add("--fp8-recipe RECIPE", packing.fp8_recipe,
            "The recipe mxfp8 pads each rank's part of a pack to a multiple of 32 tokens, if --fp8-format is "
            "given.");
  table.add_unstored("--fp8-format FORMAT", "Any value turns on --fp8-recipe.");
  table.add(
      "--cuda-graph-thd-max-packed-sequences", loader.pack_padding.max_sequences,
      "Gives every pack N + 1 offsets for CUDA graphs, by limiting it to N sequences. A padding sequence "
      "counts as one of them. It needs the scheduler dp_balanced.");
  table.add(
      "--fixed-shape-sequences", loader.fixed_shape_sequences,
      "Pads every batch that has cu_seqlens to the same shape for CUDA graphs, with room for N samples. It "
      "works with any scheduler.");
  const Words layouts = {"zigzag", "contiguous"};
  table
      .add_enum(
          "--linear-cp-layout", loader.cp_layout, layouts,
          "How context-parallel ranks divide a batch. With zigzag a rank gets an early and a late part of "
          "each sample, and with contiguous it gets one part of the whole row or pack.")
      .alias("--cp-partition-mode");
  table
      .add_unstored("--attention-cp-layout",
                    "Has no effect on the batches, because it acts inside the model.")
      .one_of(layouts);
  table.refuse(
      kPackers, {"--thd-max-packed-sequences"},
      "no release of Megatron has it. Give --cuda-graph-thd-max-packed-sequences or --fixed-shape-sequences");
}

void choose_scheduler(const Settings& settings, BatchOptions& options) {
  const PackingSettings& packing = settings.packing;
  std::optional<Scheduler>& scheduler = options.sequence_packing_scheduler;
  // Megatron packs variable-length samples by default, so a Megatron job's command line need not name a
  // scheduler.
  if (settings.ignore_unknown && options.data.use_varlen_dataset && options.max_seqlen_per_dp_cp_rank &&
      !packing.varlen_sbhd_validation) {
    scheduler = Scheduler::kDpBalanced;
  }
  if (packing.dynamic_context_parallel) scheduler = Scheduler::kDefaultDynamicCp;
  if (!packing.scheduler.empty()) scheduler = scheduler_named(packing.scheduler);
  if (packing.dynamic_context_parallel && scheduler != Scheduler::kDefaultDynamicCp)
    throw UsageError("--dynamic-context-parallel contradicts --sequence-packing-scheduler " +
                     packing.scheduler);
  if (packing.varlen_sbhd_validation && scheduler)
    throw UsageError("--varlen-sbhd-validation gives padded rows, so leave out --sequence-packing-scheduler");
}

// In a hybrid model's pattern, each | starts a pipeline stage, and the first / starts the MTP layers.
int stages_in_pattern(const std::string& pattern) {
  return static_cast<int>(std::ranges::count(pattern.substr(0, pattern.find('/')), '|')) + 1;
}

// A grid may leave out the pipeline, so that every stage gets every field.
int pipeline_stages(const BatchOptions& options) {
  return std::max(options.grid.sizes().pp, options.planned_pipeline_stages.value_or(1));
}

int default_microbatch_multiple(const Settings& settings, const BatchOptions& options) {
  if (options.sequence_packing_scheduler && settings.given("--pipeline-model-parallel-layout")) {
    throw UsageError(
        "with --pipeline-model-parallel-layout, packing needs "
        "--microbatch-group-size-per-virtual-pipeline-stage: "
        "1 if the layout has no virtual stages");
  }
  const PackingSettings& packing = settings.packing;
  const int stages = stages_in_pattern(packing.hybrid_layer_pattern);
  const int pp = pipeline_stages(options);
  return packing.layers_per_virtual_stage > 0 || packing.virtual_stages > 1 || stages > pp ? pp : 1;
}

int count_virtual_stages(const Settings& settings, const BatchOptions& options) {
  // Some flags say only that there are virtual stages. A wrong count makes a plan slower, but never invalid.
  constexpr int kAssumedCount = 2;
  const PackingSettings& packing = settings.packing;
  const int pp = pipeline_stages(options);
  if (packing.virtual_stages > 1) return packing.virtual_stages;
  if (packing.layers_per_virtual_stage > 0) {
    const std::int64_t layers = std::min<std::int64_t>(settings.cost_model.shape.num_layers, INT32_MAX);
    return layers > 0 ? static_cast<int>((layers - 1) / packing.layers_per_virtual_stage / pp + 1)
                      : kAssumedCount;
  }
  if (settings.given("--pipeline-model-parallel-layout") && options.microbatch_multiple >= pp)
    return kAssumedCount;
  return std::max(1, stages_in_pattern(packing.hybrid_layer_pattern) / pp);
}

}  // namespace

void add_packing_rows(OptionTable& table, Settings& settings) {
  add_scheduler_rows(table, settings.loader, settings.packing);
  add_pipeline_rows(table, settings.packing);
  add_padding_rows(table, settings.loader, settings.packing);
}

void resolve_packing(const Settings& settings, BatchOptions& options) {
  const PackingSettings& packing = settings.packing;
  const GridPlace sizes = options.grid.sizes();
  choose_scheduler(settings, options);
  if (!settings.given("--microbatch-group-size-per-virtual-pipeline-stage"))
    options.microbatch_multiple = default_microbatch_multiple(settings, options);
  options.virtual_pipeline_stages = count_virtual_stages(settings, options);
  options.all_fields |= packing.hybrid_layer_pattern.contains('/');
  // A Megatron job has process groups of only some sizes.
  if (settings.ignore_unknown && packing.dynamic_context_parallel && options.dynamic_group_sizes.empty())
    options.dynamic_group_sizes = megatron_group_sizes(sizes.dp * sizes.cp);
  options.pack_padding.mxfp8 = settings.given("--fp8-format") && packing.fp8_recipe == "mxfp8";
  // Only this scheduler uses the cost model, so an incomplete model shape must not fail any other job.
  if (options.sequence_packing_scheduler == Scheduler::kDefaultDynamicCp)
    options.cost = resolve_cost_model(settings, sizes.tp);
}

}  // namespace dcp::config
