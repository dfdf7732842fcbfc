#include "training/packing_flags.h"

#include <algorithm>
#include <charconv>

#include "common/flag_group.h"
#include "dcp/error.h"

namespace dcp::tools {
namespace {

template <typename Owner, typename Value>
struct MemberFlag {
  const char* name;
  Value Owner::* member;
  const char* help;
};

constexpr MemberFlag<ModelShape, std::int64_t> kShapeFlags[] = {
    {"--num-layers", &ModelShape::num_layers, "This and the next two are needed without --model-config"},
    {"--hidden-size", &ModelShape::hidden_size, "The model's width"},
    {"--num-attention-heads", &ModelShape::num_attention_heads, "Query heads"},
    {"--num-query-groups", &ModelShape::num_query_groups, "KV heads (default: one for each head)"},
    {"--kv-channels", &ModelShape::kv_channels, "A head's size"},
    {"--ffn-hidden-size", &ModelShape::ffn_hidden_size,
     "Default: 4 x hidden, or two thirds of that with --swiglu"},
    {"--moe-router-topk", &ModelShape::moe_router_topk, "The experts that a token visits"},
    {"--moe-ffn-hidden-size", &ModelShape::moe_ffn_hidden_size, "Default: --ffn-hidden-size"},
    {"--moe-shared-expert-intermediate-size", &ModelShape::moe_shared_expert_intermediate_size,
     "Default: no shared expert"}};

constexpr MemberFlag<CostModel, double> kCoefficientFlags[] = {
    {"--attention-break-even", &CostModel::attention_break_even,
     "The length at which attention costs as much as the matrix work"},
    {"--ring-cost-in-node", &CostModel::ring_cost_in_node, "Of a token received, in tokens of matrix work"},
    {"--ring-cost-across-nodes", &CostModel::ring_cost_across_nodes, "The same in a group that spans nodes"},
    {"--microbatch-overhead", &CostModel::microbatch_overhead, "A micro-batch's fixed cost, in that unit"}};

void set_alignment(const std::string& word, PackPadding& padding) {
  padding.to_max = word == "max";
  padding.alignment.reset();
  if (padding.to_max) return;
  const char* const end = word.data() + word.size();
  std::int32_t number = 0;
  if (std::from_chars(word.data(), end, number).ptr != end || number < 1)
    throw UsageError("--pad-packed-seq-alignment must be max or from 1 to 2147483647, not " + word);
  padding.alignment = number;
}

}  // namespace

void PackingFlags::declare(CLI::App& app) {
  app_ = &app;
  const FlagGroup group{app, "Packing"};
  group.value("--sequence-packing-scheduler", scheduler_, "dp_balanced, best_fit or default_dynamic_cp");
  group.toggle("--dynamic-context-parallel,--hybrid-context-parallel", dynamic_,
               "The same as default_dynamic_cp");
  group.value("--max-seqlen-per-dp-cp-rank", rank_tokens_,
              "Padded tokens on a rank (default: --seq-length over the largest group)");
  group.value("--min-dynamic-context-parallel-size", least_group_, "Default: 1");
  group.list("--dynamic-group-sizes", group_sizes_, "The only sizes of dynamic groups, besides all ranks")
      ->delimiter(',');
  group.value("--microbatch-group-size-per-virtual-pipeline-stage", microbatch_multiple_,
              "Make the count of micro-batches a multiple of this (default: 1, or with virtual stages the "
              "pipeline's size)");
  group.toggle("--sequence-parallel", sequence_parallel_, "Also pad for the tensor-parallel size");
  group.toggle("--varlen-sbhd-validation", keeps_rows_, "Give padded rows, and no packs");
  const FlagGroup hidden{app, ""};
  hidden.value("--num-layers-per-virtual-pipeline-stage", layers_per_virtual_stage_);
  hidden.value("--num-virtual-stages-per-pipeline-rank", virtual_stages_);
  hidden.call("--pipeline-model-parallel-layout", [](const std::string&) {});
  hidden.value("--hybrid-layer-pattern,--hybrid-override-pattern", layer_pattern_);
  declare_padding(app);
  declare_cost(app);
}

void PackingFlags::declare_padding(CLI::App& app) {
  const FlagGroup group{app, "Padding and layout"};
  group.call(
      "--pad-packed-seq-alignment", [this](const std::string& word) { set_alignment(word, padding_); },
      "Pad a rank's part of each pack to a multiple of this, or with max to --max-seqlen-per-dp-cp-rank");
  group.value("--fp8-recipe", fp8_recipe_, "With --fp8-format, mxfp8 pads that part to a multiple of 32");
  group.call("--fp8-format", [](const std::string&) {}, "Any value turns --fp8-recipe on");
  group.value("--cuda-graph-thd-max-packed-sequences", padding_.max_sequences,
              "For CUDA graphs under dp_balanced: the most sequences in a pack, with the dummy one");
  group.value("--fixed-shape-sequences", fixed_sequences_,
              "For CUDA graphs: pad every pack to one shape, with offsets for this many samples");
  const auto is_layout = CLI::IsMember({"zigzag", "contiguous"});
  group
      .value("--linear-cp-layout,--cp-partition-mode", layout_,
             "How context-parallel ranks divide a batch (default: zigzag)")
      ->check(is_layout);
  group.call(
           "--attention-cp-layout", [](const std::string&) {}, "Acts only inside the model")
      ->check(is_layout);
  FlagGroup{app, ""}.call("--thd-max-packed-sequences", [](const std::string&) {
    throw UsageError(
        "--thd-max-packed-sequences is not supported: no release of Megatron has it. Give "
        "--cuda-graph-thd-max-packed-sequences or --fixed-shape-sequences");
  });
}

void PackingFlags::declare_cost(CLI::App& app) {
  const FlagGroup group{app, "Cost model (default: a dense 8B model on H100s)"};
  group.value("--model-config", model_path_, "A Hugging Face config.json, or its folder");
  for (const auto& flag : kShapeFlags) group.value(flag.name, shape_.*flag.member, flag.help);
  group.toggle("--swiglu", shape_.gated_ffn, "The feed-forward block is gated");
  group.value("--gpus-per-node", gpus_per_node_, "Default: 8");
  for (const auto& flag : kCoefficientFlags) group.value(flag.name, coefficients_.*flag.member, flag.help);
}

bool PackingFlags::given(const char* flag) const { return app_->count(flag) > 0; }

CostModel PackingFlags::cost_model(int tensor_parallel_size) const {
  ModelShape shape = kDefaultModelShape;
  if (given("--model-config")) {
    shape = read_model_shape(model_path_);
  } else if (shape_.gated_ffn ||
             std::ranges::any_of(kShapeFlags, [&](const auto& flag) { return given(flag.name); })) {
    shape = {};
  }
  for (const auto& flag : kShapeFlags) {
    if (given(flag.name)) shape.*flag.member = shape_.*flag.member;
  }
  shape.gated_ffn |= shape_.gated_ffn;
  CostModel cost = cost_model_for(shape, tensor_parallel_size, gpus_per_node_);
  for (const auto& flag : kCoefficientFlags) {
    if (given(flag.name)) cost.*flag.member = coefficients_.*flag.member;
  }
  return cost;
}

bool PackingFlags::is_megatron_job() const {
  const CLI::Option* const option = app_->get_option_no_throw("--ignore-unknown");
  return option != nullptr && option->count() > 0;
}

void PackingFlags::choose_scheduler(BatchOptions& options) const {
  std::optional<Scheduler>& scheduler = options.sequence_packing_scheduler;
  if (is_megatron_job() && options.data.use_varlen_dataset && rank_tokens_ && !keeps_rows_)
    scheduler = Scheduler::kDpBalanced;
  if (dynamic_) scheduler = Scheduler::kDefaultDynamicCp;
  if (!scheduler_.empty()) scheduler = scheduler_named(scheduler_);
  if (dynamic_ && scheduler != Scheduler::kDefaultDynamicCp)
    throw UsageError("--dynamic-context-parallel contradicts --sequence-packing-scheduler " + scheduler_);
  if (keeps_rows_ && scheduler)
    throw UsageError("--varlen-sbhd-validation gives padded rows, so leave out --sequence-packing-scheduler");
}

int PackingFlags::microbatch_multiple(const BatchOptions& options) const {
  if (given("--microbatch-group-size-per-virtual-pipeline-stage")) return microbatch_multiple_;
  if (options.sequence_packing_scheduler && given("--pipeline-model-parallel-layout")) {
    throw UsageError(
        "with --pipeline-model-parallel-layout, packing needs "
        "--microbatch-group-size-per-virtual-pipeline-stage: 1 if the layout has no virtual stages");
  }
  // In a hybrid model's pattern, each | starts a pipeline stage, and the first / starts the MTP layers.
  const auto stages = std::ranges::count(layer_pattern_.substr(0, layer_pattern_.find('/')), '|') + 1;
  const int pp = options.grid.sizes().pp;
  return layers_per_virtual_stage_ > 0 || virtual_stages_ > 1 || stages > pp ? pp : 1;
}

void PackingFlags::apply(BatchOptions& options) const {
  choose_scheduler(options);
  const GridPlace sizes = options.grid.sizes();
  options.max_seqlen_per_dp_cp_rank = rank_tokens_;
  options.fixed_shape_sequences = fixed_sequences_;
  options.min_dynamic_context_parallel_size = least_group_;
  options.microbatch_multiple = microbatch_multiple(options);
  options.all_fields |= layer_pattern_.contains('/');
  options.sequence_parallel |= sequence_parallel_;
  options.dynamic_group_sizes = group_sizes_.empty() && dynamic_ && is_megatron_job()
                                    ? megatron_group_sizes(sizes.dp * sizes.cp)
                                    : group_sizes_;
  options.pack_padding = padding_;
  options.pack_padding.mxfp8 = given("--fp8-format") && fp8_recipe_ == "mxfp8";
  options.cp_layout = layout_ == "contiguous" ? CpLayout::kContiguous : CpLayout::kZigzag;
  // Only this planner reads the model's shape, so no other job fails over it.
  if (options.sequence_packing_scheduler == Scheduler::kDefaultDynamicCp) options.cost = cost_model(sizes.tp);
}

}  // namespace dcp::tools
