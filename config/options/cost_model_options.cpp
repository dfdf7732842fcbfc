// The options that describe the model and the cluster to the dynamic scheduler.
#include <algorithm>
#include <format>

#include "options/rows.h"

namespace dcp::config {
namespace {

// A row whose value replaces one member of a struct that a rule has filled with other defaults.
template <typename Owner, typename Value>
struct MemberRow {
  const char* name;
  Value Owner::* member;
  const char* help;
  const char* default_text = "";
};

constexpr MemberRow<ModelShape, std::int64_t> kShapeRows[] = {
    {"--num-layers", &ModelShape::num_layers, "The number of transformer layers."},
    {"--hidden-size", &ModelShape::hidden_size, "The model's hidden size."},
    {"--num-attention-heads", &ModelShape::num_attention_heads, "The number of query heads."},
    {"--num-query-groups", &ModelShape::num_query_groups, "The number of key and value heads.",
     "--num-attention-heads"},
    {"--kv-channels", &ModelShape::kv_channels, "The size of one attention head.",
     "--hidden-size divided by --num-attention-heads"},
    {"--ffn-hidden-size", &ModelShape::ffn_hidden_size, "The hidden size of the feed-forward block.",
     "4 times --hidden-size, or 8/3 times with --swiglu"},
    {"--moe-router-topk", &ModelShape::moe_router_topk, "The number of experts that each token is routed to.",
     "a dense model"},
    {"--moe-ffn-hidden-size", &ModelShape::moe_ffn_hidden_size, "The hidden size of one expert.",
     "--ffn-hidden-size"},
    {"--moe-shared-expert-intermediate-size", &ModelShape::moe_shared_expert_intermediate_size,
     "The hidden size of the shared expert.", "no shared expert"}};

constexpr MemberRow<CostModel, double> kCoefficientRows[] = {
    {"--attention-break-even", &CostModel::attention_break_even,
     "The sample length at which attention takes as long as the matrix multiplications."},
    {"--ring-cost-in-node", &CostModel::ring_cost_in_node,
     "The time to receive one token's keys and values from a GPU in the same node, relative to one token's "
     "matrix "
     "multiplications."},
    {"--ring-cost-across-nodes", &CostModel::ring_cost_across_nodes,
     "The time to receive one token's keys and values in a group that spans nodes, relative to one token's "
     "matrix "
     "multiplications."},
    {"--microbatch-overhead", &CostModel::microbatch_overhead,
     "The fixed time that each micro-batch takes, relative to one token's matrix multiplications."}};

}  // namespace

void add_cost_model_rows(OptionTable& table, Settings& settings) {
  CostModelSettings& model = settings.cost_model;
  table.group(
      "Cost model", kPackers,
      "The scheduler default_dynamic_cp balances the ranks by an estimate of their time. The defaults "
      "describe a dense model of 8B parameters on H100 GPUs. To scale them to your model, give "
      "--model-config, or give at least --num-layers, --hidden-size and --num-attention-heads.");
  table.add("--model-config PATH", model.model_config,
            "The model's Hugging Face config.json, or its folder.");
  for (const auto& row : kShapeRows)
    table.add(row.name, model.shape.*row.member, row.help).default_is(row.default_text);
  table.add("--swiglu", model.shape.gated_ffn,
            "Says that the feed-forward block is gated, so it has three matrices.");
  table
      .add("--full-attention-layers", model.full_attention_layers,
           "The number of layers whose attention spans the whole sample. The other layers' time is linear in "
           "the length.")
      .default_is("all layers");
  table.add("--gpus-per-node", model.gpus_per_node, "The number of GPUs in one node.");
  for (const auto& row : kCoefficientRows) table.add(row.name, model.coefficients.*row.member, row.help);
}

CostModel resolve_cost_model(const Settings& settings, int tensor_parallel_size) {
  const CostModelSettings& model = settings.cost_model;
  const auto is_given = [&](const auto& row) { return settings.given(row.name); };
  ModelShape shape = kDefaultModelShape;
  if (settings.given("--model-config")) {
    shape = read_model_shape(model.model_config);
  } else if (model.shape.gated_ffn || std::ranges::any_of(kShapeRows, is_given)) {
    shape = {};
  }
  for (const auto& row : kShapeRows) {
    if (is_given(row)) shape.*row.member = model.shape.*row.member;
  }
  shape.gated_ffn |= model.shape.gated_ffn;
  if (const std::optional<std::int64_t> full = model.full_attention_layers) {
    const std::int64_t most = std::max<std::int64_t>(shape.num_layers, 0) - shape.layers_without_attention;
    if (*full < 0 || *full > most) {
      throw UsageError(std::format(
          "--full-attention-layers must be from 0 to {}, the model's number of layers with attention, not {}",
          most, *full));
    }
    shape.local_attention_layers = most - *full;
  } else if (!settings.packing.hybrid_layer_pattern.empty()) {
    shape = with_layer_pattern(shape, settings.packing.hybrid_layer_pattern);
  }
  CostModel cost = cost_model_for(shape, tensor_parallel_size, model.gpus_per_node);
  for (const auto& row : kCoefficientRows) {
    if (is_given(row)) cost.*row.member = model.coefficients.*row.member;
  }
  return cost;
}

}  // namespace dcp::config
