// Reads a model's shape from Hugging Face's config.json, in which each family has its own names.

#include <algorithm>
#include <array>
#include <format>
#include <nlohmann/json.hpp>

#include "dcp/cost_model.h"
#include "dcp/error.h"
#include "dcp/file.h"
#include "dcp/text_file.h"

namespace dcp {
namespace {

using Names = std::initializer_list<const char*>;

// The file does not say how many matrices a feed-forward block has. These families have two.
constexpr std::array kUngatedFamilies = {"apertus",     "arcee",   "bloom",    "falcon",    "gpt2",
                                         "gpt_bigcode", "gpt_neo", "gpt_neox", "gptj",      "mpt",
                                         "nemotron",    "opt",     "phi",      "starcoder2"};

struct Config {
  // The first of `names` that is set, or 0.
  std::int64_t size(Names names) const {
    for (const char* name : names) {
      const auto found = values.find(name);
      if (found == values.end() || found->is_null()) continue;
      if (found->is_number_unsigned() && found->get<std::uint64_t>() < (1U << 30)) return *found;
      throw Error(std::format("{}: \"{}\" must be a whole number from 0 to 2^30", path, name));
    }
    return 0;
  }

  std::int64_t required(Names names) const {
    if (const std::int64_t value = size(names)) return value;
    throw Error(std::format("{}: found no \"{}\"; give a model's config.json, or its shape as flags", path,
                            *names.begin()));
  }

  const std::string& path;
  const nlohmann::json& values;
};

void read_attention(const Config& config, ModelShape& shape) {
  shape.num_attention_heads = config.required({"num_attention_heads", "n_head", "n_heads"});
  shape.num_query_groups = config.size({"num_key_value_heads", "num_kv_heads"});
  if (config.values.value("multi_query", false) && !config.values.value("new_decoder_architecture", false)) {
    shape.num_query_groups = 1;
  }
  shape.kv_lora_rank = config.size({"kv_lora_rank"});
  shape.q_lora_rank = config.size({"q_lora_rank"});
  shape.v_head_dim = config.size({"v_head_dim"});
  shape.kv_channels = shape.kv_lora_rank > 0
                          ? config.size({"qk_nope_head_dim"}) + config.size({"qk_rope_head_dim"})
                          : config.size({"head_dim"});
  if (const auto types = config.values.find("layer_types");
      types != config.values.end() && types->is_array()) {
    shape.local_attention_layers = std::count_if(
        types->begin(), types->end(),
        [](const nlohmann::json& type) { return type != "full_attention" && type != "attention"; });
  } else if (const std::int64_t period = config.size({"sliding_window_pattern"})) {
    shape.local_attention_layers = shape.num_layers - shape.num_layers / period;
  }
}

void read_feed_forward(const Config& config, ModelShape& shape) {
  shape.ffn_hidden_size = config.size({"intermediate_size", "n_inner", "ffn_dim", "ffn_hidden_size"});
  const std::string family = config.values.value("model_type", "");
  shape.gated_ffn = !std::ranges::contains(kUngatedFamilies, family);
  shape.moe_router_topk = config.size({"num_experts_per_tok", "experts_per_token", "moe_topk"});
  shape.moe_ffn_hidden_size = config.size({"moe_intermediate_size"});
  shape.moe_shared_expert_intermediate_size = config.size({"shared_expert_intermediate_size"}) +
                                              config.size({"n_shared_experts"}) * shape.moe_ffn_hidden_size;
  shape.dense_layers = std::min(shape.num_layers, config.size({"first_k_dense_replace"}));
}

}  // namespace

ModelShape read_model_shape(const std::string& path) {
  const std::optional<FileStatus> status = file_status(path);
  const std::string file = status && status->is_directory ? path + "/config.json" : path;
  try {
    const nlohmann::json root = nlohmann::json::parse(read_text_file(file));
    // A multimodal model keeps its language model one level down.
    const Config config{file, root.contains("text_config") ? root["text_config"] : root};
    ModelShape shape;
    shape.hidden_size = config.required({"hidden_size", "n_embd", "d_model"});
    shape.num_layers = config.required({"num_hidden_layers", "n_layer", "n_layers", "num_layers"});
    read_attention(config, shape);
    read_feed_forward(config, shape);
    return shape;
  } catch (const nlohmann::json::exception& error) {
    throw Error(std::format("{}: not a model's config.json in UTF-8: {}", file, error.what()));
  }
}

}  // namespace dcp
