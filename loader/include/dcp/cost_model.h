// The cost model estimates the time that the planner minimizes (see docs/guides/packing.md). Its unit is the
// time that one rank needs for one token's matrix multiplications.
//
// Thread safety: the functions may run concurrently.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace dcp {

// The defaults describe a dense model of 8B parameters on H100s, eight to a node.
struct CostModel {
  // The length at which attention takes as long as the matrix multiplications.
  double attention_break_even = 53'000;
  // The time to receive one token's keys and values from a GPU in the same node.
  double ring_cost_in_node = 0.016;
  double ring_cost_across_nodes = 0.12;
  double microbatch_overhead = 64;
  int ranks_per_node = 8;  // A larger group spans nodes.

  // Returns the time to compute one sample, without padding or communication.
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
  // The feed-forward block has three matrices instead of two, as with SwiGLU.
  bool gated_ffn = false;

  std::int64_t moe_router_topk = 0;      // The experts that a token visits. Default: a dense model.
  std::int64_t moe_ffn_hidden_size = 0;  // Default: ffn_hidden_size.
  std::int64_t moe_shared_expert_intermediate_size = 0;
  std::int64_t dense_layers = 0;  // Layers without experts, in a model that has some.

  std::int64_t kv_lora_rank = 0;  // `kv_lora_rank`, `q_lora_rank` and `v_head_dim` describe latent attention.
  std::int64_t q_lora_rank = 0;
  std::int64_t v_head_dim = 0;  // Default: kv_channels.

  // Layers with sliding-window or chunked attention, whose cost is not quadratic.
  std::int64_t local_attention_layers = 0;
  std::int64_t attention_window = 0;  // The mean number of keys that a token attends to in a local layer.

  // Layers with linear attention, Mamba or a short convolution.
  std::int64_t recurrent_layers = 0;
  double recurrent_weights = 0;  // The weights of one such block. Default: as many as attention has.
  std::int64_t layers_without_attention = 0;
  std::int64_t layers_without_ffn = 0;
};

// Reads a Hugging Face config.json, or the one in a folder. Throws Error if the file has a kind of attention
// that the cost model lacks, or an unknown key that could change attention.
ModelShape read_model_shape(const std::string& path);

// Gives `shape` the layers of Megatron's --hybrid-layer-pattern, such as "M-M*|M-M*". Throws UsageError for a
// kind of layer that the cost model lacks.
ModelShape with_layer_pattern(ModelShape shape, std::string_view pattern);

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
