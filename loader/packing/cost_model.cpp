#include "dcp/cost_model.h"

#include <algorithm>
#include <format>

#include "dcp/error.h"

namespace dcp {
namespace {

// Averages over the layers, for one token.
struct LayerWork {
  double weights = 0;    // Multiply-adds in the matrices.
  double attention = 0;  // Multiply-adds of causal attention, for each token of the sample's length.
  double exchange = 0;   // Values of K and V that go round the ring.
};

void check(const ModelShape& shape) {
  if (std::min({shape.num_layers, shape.hidden_size, shape.num_attention_heads}) < 1) {
    throw UsageError("a model's shape needs --num-layers, --hidden-size and --num-attention-heads");
  }
  if (std::min({shape.num_query_groups, shape.kv_channels, shape.ffn_hidden_size, shape.moe_router_topk,
                shape.moe_ffn_hidden_size, shape.moe_shared_expert_intermediate_size, shape.dense_layers,
                shape.kv_lora_rank, shape.q_lora_rank, shape.v_head_dim, shape.local_attention_layers,
                shape.attention_window, shape.recurrent_layers, shape.layers_without_attention,
                shape.layers_without_ffn}) < 0 ||
      shape.recurrent_weights < 0) {
    throw UsageError("a model's sizes cannot be negative");
  }
  const std::int64_t without_experts = shape.dense_layers + shape.layers_without_ffn;
  const std::int64_t without_full_attention = shape.local_attention_layers + shape.layers_without_attention;
  if (std::max({without_experts, without_full_attention, shape.recurrent_layers}) > shape.num_layers) {
    throw UsageError(
        std::format("a model of {} layers cannot have {} layers without experts, {} without full attention "
                    "and {} recurrent ones",
                    shape.num_layers, without_experts, without_full_attention, shape.recurrent_layers));
  }
}

LayerWork work_of(const ModelShape& shape) {
  check(shape);
  const auto given_or = [](std::int64_t size, double otherwise) {
    return size > 0 ? static_cast<double>(size) : otherwise;
  };
  const double hidden = shape.hidden_size;
  const double heads = shape.num_attention_heads;
  const double key_size = given_or(shape.kv_channels, hidden / heads);
  const double value_size = given_or(shape.v_head_dim, key_size);
  // Latent attention expands K and V to every head before the ring.
  const double kv_heads = shape.kv_lora_rank > 0 ? heads : given_or(shape.num_query_groups, heads);
  const double kv_width = kv_heads * (key_size + value_size);
  const auto projection = [&](double width, std::int64_t rank) {
    return rank > 0 ? rank * (hidden + width) : hidden * width;
  };
  const double projections = projection(heads * key_size, shape.q_lora_rank) +
                             projection(kv_width, shape.kv_lora_rank) + heads * value_size * hidden;

  const auto share_of = [&](std::int64_t layers) { return static_cast<double>(layers) / shape.num_layers; };
  const double with_attention = 1 - share_of(shape.layers_without_attention);
  // The cost of a window is linear in the length, so it counts as matrix work.
  const double mixing =
      with_attention * projections +
      share_of(shape.local_attention_layers) * shape.attention_window * heads * (key_size + value_size) +
      share_of(shape.recurrent_layers) *
          (shape.recurrent_weights > 0 ? shape.recurrent_weights : projections);

  const std::int64_t ffn_layers = shape.num_layers - shape.layers_without_ffn;
  double ffn = given_or(shape.ffn_hidden_size, shape.gated_ffn ? hidden * 8 / 3 : hidden * 4);
  if (shape.moe_router_topk > 0) {
    const double experts = shape.moe_router_topk * given_or(shape.moe_ffn_hidden_size, ffn) +
                           shape.moe_shared_expert_intermediate_size;
    ffn = experts + (ffn - experts) * shape.dense_layers / std::max<std::int64_t>(ffn_layers, 1);
  }
  const double full_attention = 1 - share_of(shape.local_attention_layers + shape.layers_without_attention);
  return {.weights = mixing + share_of(ffn_layers) * (shape.gated_ffn ? 3 : 2) * hidden * ffn,
          .attention = full_attention * heads * (key_size + value_size) / 2,
          .exchange = full_attention * kv_width};
}

}  // namespace

CostModel cost_model_for(const ModelShape& shape, int tensor_parallel_size, int gpus_per_node) {
  if (std::min(tensor_parallel_size, gpus_per_node) < 1) {
    throw UsageError("--tensor-model-parallel-size and --gpus-per-node must be at least 1");
  }
  const LayerWork model = work_of(shape);
  const LayerWork standard = work_of(kDefaultModelShape);
  const double speed = standard.weights / model.weights;
  const double attention = speed * model.attention / standard.attention;
  // Tensor parallelism divides the work and the exchange alike, but not the fixed cost.
  const double exchange = speed * model.exchange / standard.exchange;

  CostModel cost;
  cost.attention_break_even /= std::max(attention, 1e-9);
  cost.ring_cost_in_node *= exchange;
  cost.ring_cost_across_nodes *= exchange;
  cost.microbatch_overhead *= speed * tensor_parallel_size;
  cost.ranks_per_node = std::max(1, gpus_per_node / tensor_parallel_size);
  return cost;
}

}  // namespace dcp
