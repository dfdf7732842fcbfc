#include "packing/model_config/unknown_keys.h"

#include <algorithm>
#include <cctype>
#include <format>
#include <ranges>
#include <span>

#include "dcp/internal/joined.h"

namespace dcp::packing {
namespace {

// dcp reads these keys, or they repeat what another key says.
constexpr std::string_view kKnownKeys[] = {"attention_chunk_size",
                                           "attention_head_dim",
                                           "attn_layer_indices",
                                           "attn_layer_offset",
                                           "attn_layer_period",
                                           "attn_type_list",
                                           "decoder_sparse_step",
                                           "dim_head",
                                           "full_attention_interval",
                                           "full_attn_idxs",
                                           "global_attention_every_n_layers",
                                           "global_attn_every_n_layers",
                                           "head_dim",
                                           "hybrid_layer_pattern",
                                           "hybrid_override_pattern",
                                           "kv_channels",
                                           "kv_lora_rank",
                                           "kv_n_heads",
                                           "layer_group_size",
                                           "layer_switch",
                                           "layer_types",
                                           "layers_block_type",
                                           "max_window_layers",
                                           "multi_query_attention",
                                           "n_head",
                                           "n_heads",
                                           "n_layer",
                                           "n_layers",
                                           "num_attention_heads",
                                           "num_heads",
                                           "num_hidden_layers",
                                           "num_key_value_heads",
                                           "num_kv_heads",
                                           "num_layers",
                                           "num_local_experts",
                                           "order_of_interleaved_layers",
                                           "q_lora_rank",
                                           "qk_head_dim",
                                           "qk_nope_head_dim",
                                           "qk_rope_head_dim",
                                           "sliding_window",
                                           "sliding_window_pattern",
                                           "_sliding_window_pattern",
                                           "sliding_window_size",
                                           "use_sliding_window",
                                           "v_head_dim"};

// A key that starts with one of these words describes another part of the model.
constexpr std::string_view kOtherPrefixes[] = {"audio", "image", "moe", "mtp", "rope", "video", "vision"};
// So does a key with one of these words, unless another of its words tells of attention.
constexpr std::string_view kOtherParts[] = {"dense", "expert", "experts", "ffn",  "lm",    "mlp",
                                            "moe",   "mtp",    "nextn",   "rope", "router"};

// These words describe the recurrent layers or the local layers. They are fine once those layers are found.
constexpr std::string_view kRecurrentWords[] = {"conv",      "conv1d", "gdn",   "kda",
                                                "lightning", "linear", "mamba", "ssm"};
constexpr std::string_view kLocalWords[] = {"swa"};

// These words tell of another kind of attention, or of layers that differ or repeat.
constexpr std::string_view kStructureWords[] = {
    "bidirectional", "blocksparse", "chunk",    "chunked", "compress", "compression", "cross",
    "cycles",        "dilated",     "dilation", "dsa",     "global",   "hybrid",      "index",
    "indexer",       "local",       "loop",     "loops",   "moba",     "nsa",         "pattern",
    "recurrent",     "sliding",     "sparse",   "window",  "windows"};

// These words tell of attention, unless the key also has one of the words of a detail that costs nothing.
constexpr std::string_view kAttentionWords[] = {"attention", "attn",  "block",  "blocks", "head", "heads",
                                                "kv",        "layer", "layers", "lora",   "mixer"};
constexpr std::string_view kDetailWords[] = {
    "bias",   "clip",       "dropout", "dtype",          "eps",   "epsilon",   "factor", "flash",
    "gate",   "gated",      "impl",    "implementation", "init",  "layernorm", "logit",  "multiplier",
    "norm",   "parallel",   "pdrop",   "scalar",         "scale", "scaling",   "sink",   "softmax",
    "swiglu", "temperature"};

std::vector<std::string> words_of_key(std::string_view key) {
  std::vector<std::string> words(1);
  for (const unsigned char letter : key) {
    if (std::isalnum(letter) != 0) {
      words.back() += static_cast<char>(std::tolower(letter));
    } else {
      words.emplace_back();
    }
  }
  return words;
}

bool could_change_attention(std::string_view key, const ConfigFile& config, const ModelShape& shape) {
  const std::vector<std::string> words = words_of_key(key);
  const auto has = [&](std::span<const std::string_view> wanted) {
    return std::ranges::find_first_of(words, wanted, std::equal_to<std::string_view>()) != words.end();
  };
  if (std::ranges::contains(kKnownKeys, key)) return false;
  if (key == "is_encoder_decoder") return true;
  if (key == "attn_type") return !config.is_text(key) || config.text(key) != "multihead_attention";
  if (key == "prefix_dense_sliding_window_pattern") return !config.is_on("layer_types");
  if (key.ends_with("_token_index") || key == "add_bias_linear" ||
      std::ranges::contains(kOtherPrefixes, words.front()))
    return false;
  const bool names_attention =
      std::ranges::contains(words, "attention") || std::ranges::contains(words, "attn");
  if (has(kOtherParts) && !has(kStructureWords) && !names_attention) return false;
  // LFM2 calls its feed-forward part a block, and recurrent layers compute in chunks or blocks.
  if (key.starts_with("block_") && config.family().starts_with("lfm2")) return false;
  if (has(kRecurrentWords) || key == "chunk_size" || key == "block_size") return shape.recurrent_layers == 0;
  if (has(kLocalWords)) return shape.local_attention_layers == 0;
  return has(kStructureWords) || (has(kAttentionWords) && !has(kDetailWords));
}

}  // namespace

void refuse_unknown_keys(const ConfigFile& config, const ModelShape& shape) {
  constexpr std::size_t kMaxNamed = 5;
  std::vector<std::string> unknown;
  for (const std::string_view key : config.keys_that_are_on()) {
    if (unknown.size() < kMaxNamed && could_change_attention(key, config, shape))
      unknown.push_back(std::format("{:?}", key.substr(0, 60)));
  }
  if (unknown.empty()) return;
  config.refuse(std::format("{} may change the cost of attention in a way that dcp does not model",
                            joined(unknown, ", ")));
}

}  // namespace dcp::packing
