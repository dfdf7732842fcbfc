// Reads a model's shape from Hugging Face's config.json, in which each family has its own names.

#include <algorithm>
#include <array>

#include "dcp/cost_model.h"
#include "dcp/file.h"
#include "packing/model_config/config_file.h"
#include "packing/model_config/layer_kinds.h"
#include "packing/model_config/unknown_keys.h"

namespace dcp {
namespace {

using packing::ConfigFile;

// The file does not say how many matrices a feed-forward block has. These families have two.
constexpr std::array kUngatedFamilies = {"apertus",     "arcee",      "bloom",    "falcon", "gpt2",
                                         "gpt_bigcode", "gpt_neo",    "gpt_neox", "gptj",   "mpt",
                                         "nemotron",    "nemotron_h", "opt",      "phi",    "starcoder2"};

void read_attention(const ConfigFile& config, ModelShape& shape) {
  shape.num_attention_heads = config.required_size({"num_attention_heads", "n_head", "n_heads"});
  shape.num_query_groups = config.size({"num_key_value_heads", "num_kv_heads", "kv_n_heads"});
  if (config.is_on("multi_query") && !config.is_on("new_decoder_architecture")) shape.num_query_groups = 1;
  if (config.is_on("multi_query_attention"))
    shape.num_query_groups = config.required_size({"multi_query_group_num"});
  shape.kv_lora_rank = config.size({"kv_lora_rank"});
  shape.q_lora_rank = config.size({"q_lora_rank"});
  shape.v_head_dim = config.size({"v_head_dim"});
  shape.kv_channels = shape.kv_lora_rank > 0
                          ? config.size({"qk_nope_head_dim"}) + config.size({"qk_rope_head_dim"})
                          : config.size({"head_dim", "attention_head_dim", "kv_channels", "dim_head"});
}

// Returns the weights in the projections of one recurrent block, or 0 if the file does not give its sizes.
double read_recurrent_weights(const ConfigFile& config, double hidden) {
  const auto product = [&](ConfigFile::Names count, ConfigFile::Names size) {
    return static_cast<double>(config.size(count) * config.size(size));
  };
  // Gated DeltaNet projects to queries, keys, values and a gate, and then back.
  if (const double values = product({"linear_num_value_heads"}, {"linear_value_head_dim"}); values > 0)
    return hidden * (2 * product({"linear_num_key_heads"}, {"linear_key_head_dim"}) + 3 * values);
  // Kimi Delta Attention has a gate of low rank.
  if (const double width = product({"linear_num_heads", "linear_attn_config.num_heads"},
                                   {"linear_head_dim", "linear_attn_config.head_dim"});
      width > 0) {
    return 4 * hidden * width;
  }
  if (config.is_on("conv_L_cache")) return 4 * hidden * hidden;
  // Mamba projects to its input, a gate and two state vectors for each group, and then back.
  double inner = product({"mamba_num_heads"}, {"mamba_head_dim"});
  if (inner == 0) inner = static_cast<double>(config.size({"mamba_d_ssm"}));
  if (inner == 0) inner = hidden * static_cast<double>(config.size({"mamba_expand", "expand"}));
  if (inner == 0) return 0;
  return hidden *
         (3 * inner + 2 * product({"mamba_n_groups", "n_groups"}, {"mamba_d_state", "ssm_state_size"}));
}

// Returns the number of layers without experts, in a model whose layers all have a feed-forward block.
std::int64_t count_dense_layers(const ConfigFile& config, std::int64_t layers) {
  if (config.is_on("mlp_layer_types")) return std::ranges::count(config.texts("mlp_layer_types"), "dense");
  if (config.is_list("moe_layer_freq")) return std::ranges::count(config.sizes("moe_layer_freq"), 0);
  const std::int64_t period =
      config.size({"expert_layer_period", "interleave_moe_layer_step", "decoder_sparse_step"});
  if (period > 1) return layers - layers / period;
  return config.size({"first_k_dense_replace", "num_dense_layers"}) +
         std::ssize(config.sizes("mlp_only_layers"));
}

void read_feed_forward(const ConfigFile& config, ModelShape& shape) {
  shape.ffn_hidden_size =
      config.size({"block_ff_dim", "intermediate_size", "n_inner", "ffn_dim", "ffn_hidden_size"});
  if (config.is_on("block_auto_adjust_ff_dim")) shape.ffn_hidden_size = shape.ffn_hidden_size * 2 / 3;
  shape.gated_ffn = !std::ranges::contains(kUngatedFamilies, config.family());
  shape.moe_router_topk = config.size({"num_experts_per_tok", "num_experts_per_token", "experts_per_token",
                                       "moe_topk", "moe_top_k", "moe_k"});
  shape.moe_ffn_hidden_size = config.size({"moe_intermediate_size"});
  shape.moe_shared_expert_intermediate_size = config.size(
      {"moe_shared_expert_intermediate_size", "shared_expert_intermediate_size", "shared_intermediate_size"});
  if (shape.moe_shared_expert_intermediate_size == 0) {
    shape.moe_shared_expert_intermediate_size =
        config.size({"n_shared_experts", "num_shared_experts", "moe_num_shared_experts"}) *
        shape.moe_ffn_hidden_size;
  }
  if (const std::int64_t dense_size = config.size({"intermediate_size_mlp"})) {
    // In Llama 4, "intermediate_size" is the size of the routed experts and of the shared one.
    shape.moe_ffn_hidden_size = shape.moe_shared_expert_intermediate_size = shape.ffn_hidden_size;
    shape.ffn_hidden_size = dense_size;
  }
  if (const std::int64_t latent = config.size({"moe_latent_size"})) {
    // The routed experts work on a narrower state. The projections to it and back are like a shared expert.
    shape.moe_ffn_hidden_size = shape.moe_ffn_hidden_size * latent / shape.hidden_size;
    shape.moe_shared_expert_intermediate_size += latent;
  }
  if (shape.layers_without_ffn == 0)
    shape.dense_layers = std::min(shape.num_layers, count_dense_layers(config, shape.num_layers));
}

}  // namespace

ModelShape read_model_shape(const std::string& path) {
  const std::optional<FileStatus> status = file_status(path);
  const ConfigFile config(status && status->is_directory ? path + "/config.json" : path);
  ModelShape shape;
  shape.hidden_size = config.required_size({"hidden_size", "n_embd", "d_model"});
  packing::read_layer_kinds(config, shape);
  packing::refuse_unknown_keys(config, shape);
  read_attention(config, shape);
  if (shape.recurrent_layers > 0)
    shape.recurrent_weights = read_recurrent_weights(config, static_cast<double>(shape.hidden_size));
  read_feed_forward(config, shape);
  return shape;
}

}  // namespace dcp
