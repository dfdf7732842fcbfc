// The estimate of time that the planner minimizes (see docs/packing.md). The unit is the time that one rank
// needs for one token's matrix work.
//
// Thread safety: plain values and pure functions.
#pragma once

#include <cstdint>
#include <string>

namespace dcp {

// The defaults describe a dense model of 8B parameters on H100s, eight to a node.
struct CostModel {
  double attention_break_even = 53'000;  // The length at which attention costs as much as the matrix work.
  double ring_cost_in_node = 0.016;      // For each token that a rank receives from its group.
  double ring_cost_across_nodes = 0.12;
  double microbatch_overhead = 64;
  int ranks_per_node = 8;  // A larger group spans nodes.

  // The time of a sample's own work, without padding or exchange.
  double work(double length) const { return length + length * length / attention_break_even; }
  bool operator==(const CostModel&) const = default;
};

// A transformer's sizes, under the names of Megatron's flags. Zero asks for the default.
struct ModelShape {
  std::int64_t num_layers = 0;
  std::int64_t hidden_size = 0;
  std::int64_t num_attention_heads = 0;
  std::int64_t num_query_groups = 0;  // KV heads. Default: num_attention_heads.
  std::int64_t kv_channels = 0;       // A head's size. Default: hidden_size / num_attention_heads.
  std::int64_t ffn_hidden_size = 0;   // Default: 4 x hidden_size, or two thirds of that if gated.
  bool gated_ffn = false;             // Three matrices in place of two, as with SwiGLU.

  std::int64_t moe_router_topk = 0;      // The experts that a token visits. Default: a dense model.
  std::int64_t moe_ffn_hidden_size = 0;  // Default: ffn_hidden_size.
  std::int64_t moe_shared_expert_intermediate_size = 0;
  std::int64_t dense_layers = 0;  // Layers without experts, in a model that has some.

  std::int64_t kv_lora_rank = 0;  // This and the next two describe latent attention.
  std::int64_t q_lora_rank = 0;
  std::int64_t v_head_dim = 0;  // Default: kv_channels.

  std::int64_t local_attention_layers = 0;  // Sliding-window or linear: their cost has no square term.
};

// Reads a Hugging Face config.json, or the one in a folder.
ModelShape read_model_shape(const std::string& path);

// Scales the defaults to another model and tensor-parallel size. Throws UsageError for an impossible shape.
CostModel cost_model_for(const ModelShape& shape, int tensor_parallel_size = 1, int gpus_per_node = 8);

// The model that the defaults describe.
inline constexpr ModelShape kDefaultModelShape = {.num_layers = 32,
                                                  .hidden_size = 4096,
                                                  .num_attention_heads = 32,
                                                  .num_query_groups = 8,
                                                  .ffn_hidden_size = 14336,
                                                  .gated_ffn = true};

}  // namespace dcp
