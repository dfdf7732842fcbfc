#include "packing/model_config/layer_kinds.h"

#include <algorithm>
#include <format>
#include <optional>
#include <ranges>

#include "dcp/error.h"

namespace dcp::packing {
namespace {

enum class LayerKind {
  kFull,
  kSliding,
  kChunked,
  kRecurrent,         // It has linear attention, Mamba or a short convolution in place of attention.
  kFullAndRecurrent,  // It has both, side by side.
  kDenseOnly,         // It has only a feed-forward block.
  kExpertsOnly,
};
using enum LayerKind;
using LayerKinds = std::vector<LayerKind>;

constexpr std::int64_t kMaxLayers = 1 << 16;

constexpr std::pair<std::string_view, LayerKind> kKindNames[] = {{"full_attention", kFull},
                                                                 {"attention", kFull},
                                                                 {"sliding_attention", kSliding},
                                                                 {"chunked_attention", kChunked},
                                                                 {"linear_attention", kRecurrent},
                                                                 {"mamba", kRecurrent},
                                                                 {"conv", kRecurrent},
                                                                 {"mlp", kDenseOnly},
                                                                 {"moe", kExpertsOnly}};

// Megatron and Nemotron-H write one of these symbols for each layer.
constexpr std::pair<char, LayerKind> kKindSymbols[] = {
    {'*', kFull},      {'+', kFull},      {'W', kSliding},   {'M', kRecurrent},
    {'G', kRecurrent}, {'K', kRecurrent}, {'-', kDenseOnly}, {'E', kExpertsOnly}};

// In these families, every Nth layer has full attention and the others have "sliding_window". With 0, all the
// layers have the window.
constexpr std::pair<std::string_view, std::int64_t> kSlidingPeriods[] = {
    {"cohere2", 4}, {"gemma2", 2},    {"gemma3", 6},     {"gemma3_text", 6},
    {"gpt_oss", 2}, {"ministral", 0}, {"ministral3", 0}, {"mistral", 0},
    {"mixtral", 0}, {"olmo3", 4},     {"phi3", 0},       {"phi4_multimodal", 0},
    {"phimoe", 0},  {"qwen3_moe", 0}, {"starcoder2", 0}, {"vaultgemma", 2}};

// If a file of one of these families does not describe its layers, transformers gives it layers without full
// attention. Each name also stands for the names that start with it.
constexpr std::string_view kMixedFamilies[] = {"afmoe",
                                               "axk2",
                                               "bailing_hybrid",
                                               "bamba",
                                               "beam",
                                               "big_bird",
                                               "bigbird",
                                               "cohere2",
                                               "cwm",
                                               "deepseek_v32",
                                               "deepseek_v4",
                                               "dory",
                                               "dots3",
                                               "ergo",
                                               "exaone4",
                                               "exaone_moe",
                                               "falcon_mamba",
                                               "flint",
                                               "gemma2",
                                               "gemma3",
                                               "gemma4",
                                               "glm_moe_dsa",
                                               "gpt_oss",
                                               "granite_swa",
                                               "granitemoe_swa",
                                               "granitemoehybrid",
                                               "hy_v4",
                                               "inkling",
                                               "jamba",
                                               "kimi_linear",
                                               "kolibri",
                                               "lara",
                                               "lfm3",
                                               "llama4",
                                               "mamba",
                                               "mimo_v2",
                                               "minimax_m3",
                                               "modernbert",
                                               "moshi",
                                               "nemotron_h",
                                               "olmo3",
                                               "olmo_hybrid",
                                               "qwen3_5",
                                               "qwen3_next",
                                               "qwen4",
                                               "recurrent_gemma",
                                               "reformer",
                                               "rwkv",
                                               "vaultgemma",
                                               "xlstm",
                                               "zamba",
                                               "zaya"};

template <typename Key, typename Value, std::size_t kSize, typename Wanted>
std::optional<Value> value_in(const std::pair<Key, Value> (&table)[kSize], const Wanted& wanted) {
  for (const auto& [key, value] : table) {
    if (key == wanted) return value;
  }
  return std::nullopt;
}

// Throws UsageError for an unknown symbol.
LayerKinds kinds_of_pattern(std::string_view pattern) {
  LayerKinds kinds;
  // A | starts a pipeline stage, and the first / starts the layers of multi-token prediction.
  for (const char symbol : pattern.substr(0, pattern.find('/'))) {
    if (symbol == '|') continue;
    const std::optional<LayerKind> kind = value_in(kKindSymbols, symbol);
    if (!kind)
      throw UsageError(std::format("the cost model has no estimate for a layer of the kind {:?}", symbol));
    kinds.push_back(*kind);
  }
  return kinds;
}

// Returns the layers of a file that has one entry for each layer, or nothing.
LayerKinds listed_kinds(const ConfigFile& config) {
  LayerKinds kinds;
  for (const std::string_view key : {"layer_types", "layers_block_type"}) {
    for (const std::string& name : config.texts(key)) {
      const std::optional<LayerKind> kind = value_in(kKindNames, name);
      if (!kind)
        config.refuse(
            std::format("the cost model has no estimate for {:?} in \"{}\"", name.substr(0, 60), key));
      kinds.push_back(*kind);
    }
    if (!kinds.empty()) return kinds;
  }
  const auto from_flags = [&](std::string_view key, LayerKind zero, LayerKind one) {
    for (const std::int64_t flag : config.sizes(key)) {
      if (flag > 1) config.refuse(std::format("the cost model has no estimate for {} in \"{}\"", flag, key));
      kinds.push_back(flag == 0 ? zero : one);
    }
    return kinds;
  };
  if (config.is_list("hybrid_layer_pattern")) return from_flags("hybrid_layer_pattern", kFull, kSliding);
  if (config.is_list("attn_type_list")) return from_flags("attn_type_list", kRecurrent, kFull);
  const std::string_view key =
      config.is_on("hybrid_layer_pattern") ? "hybrid_layer_pattern" : "hybrid_override_pattern";
  try {
    return kinds_of_pattern(config.text(key));
  } catch (const UsageError& error) {
    config.refuse(std::format("{} in \"{}\"", error.what(), key));
  }
}

template <typename IsFull>
LayerKinds full_where(std::int64_t layers, LayerKind other, const IsFull& is_full) {
  LayerKinds kinds;
  for (std::int64_t layer = 0; layer < layers; ++layer) kinds.push_back(is_full(layer) ? kFull : other);
  return kinds;
}

LayerKinds full_every(std::int64_t period, std::int64_t layers, LayerKind other) {
  return full_where(layers, other,
                    [&](std::int64_t layer) { return period > 0 && (layer + 1) % period == 0; });
}

// Returns the layers of a file that gives a rule for its recurrent layers, or nothing.
LayerKinds recurrent_kinds(const ConfigFile& config, std::int64_t layers) {
  constexpr std::pair<std::string_view, int> kIndexLists[] = {
      {"attn_layer_indices", 0}, {"full_attn_idxs", 0}, {"linear_attn_config.full_attn_layers", 1}};
  for (const auto& [key, first] : kIndexLists) {
    if (!config.is_on(key) && !config.is_list(key)) continue;
    LayerKinds kinds(layers, kRecurrent);
    for (const std::int64_t number : config.sizes(key)) {
      if (number < first || number - first >= layers)
        config.refuse(std::format("\"{}\" names layer {}, but the model has {} layers", key, number, layers));
      kinds[number - first] = kFull;
    }
    return kinds;
  }
  if (const std::int64_t period = config.size({"attn_layer_period"})) {
    const std::int64_t offset = config.size({"attn_layer_offset"});
    return full_where(layers, kRecurrent, [&](std::int64_t layer) { return layer % period == offset; });
  }
  if (const std::int64_t period = config.size({"full_attention_interval", "layer_group_size"}))
    return full_every(period, layers, kRecurrent);
  return LayerKinds(config.family() == "falcon_h1" ? layers : 0, kFullAndRecurrent);
}

// Returns the window of the sliding layers, or 0.
std::int64_t sliding_window_of(const ConfigFile& config) {
  // Qwen's files have a window even when they do not use it.
  const bool needs_switch = config.mentions("use_sliding_window") || config.family().starts_with("qwen");
  return needs_switch && !config.is_on("use_sliding_window")
             ? 0
             : config.size({"sliding_window", "sliding_window_size"});
}

// A window that holds the longest sample is full attention.
bool spans_every_sample(const ConfigFile& config, std::int64_t window) {
  const std::int64_t longest = config.size({"max_position_embeddings"});
  return longest > 0 && window >= longest;
}

// Returns the layers of a file that gives a rule for its local layers, or nothing.
LayerKinds local_kinds(const ConfigFile& config, std::int64_t layers) {
  if (config.family().starts_with("llama4") && config.is_on("attention_chunk_size")) {
    // Llama 4's layers without rotary embeddings have full attention.
    const std::vector<std::int64_t> has_rope = config.sizes("no_rope_layers");
    if (!has_rope.empty())
      return full_where(std::ssize(has_rope), kChunked,
                        [&](std::int64_t layer) { return has_rope[layer] == 0; });
    const std::int64_t period = config.size({"no_rope_layer_interval"});
    return full_every(period > 0 ? period : 4, layers, kChunked);
  }
  if (config.is_text("sliding_window_pattern") && config.is_on("sliding_window_pattern")) {
    const std::string pattern = config.text("sliding_window_pattern");
    if (pattern.find_first_not_of("LG") != std::string::npos)
      config.refuse(R"("sliding_window_pattern" must be a number, or letters such as "LLLG")");
    return full_where(layers, kSliding,
                      [&](std::int64_t layer) { return pattern[layer % pattern.size()] == 'G'; });
  }
  if (const std::int64_t period = config.size(
          {"sliding_window_pattern", "global_attn_every_n_layers", "global_attention_every_n_layers"})) {
    return full_every(period, layers, kSliding);
  }
  if (sliding_window_of(config) == 0) return {};
  if (const auto period = value_in(kSlidingPeriods, config.family()))
    return full_every(*period, layers, kSliding);
  // Two families have this key but follow other rules.
  if (config.mentions("max_window_layers") && config.family() != "qwen2_moe" &&
      config.family() != "smollm3") {
    const std::int64_t full_layers = config.size({"max_window_layers"});
    return full_where(layers, kSliding, [&](std::int64_t layer) { return layer < full_layers; });
  }
  return {};
}

// Says whether a file that has no list and no rule describes a model with full attention in every layer.
bool is_plain_transformer(const ConfigFile& config) {
  for (const std::int64_t window : {sliding_window_of(config), config.size({"attention_chunk_size"})}) {
    if (window > 0 && !spans_every_sample(config, window)) return false;
  }
  if (config.is_on("use_sliding_window") && !config.mentions("sliding_window")) return false;
  const std::string& family = config.family();
  // A file switches these defaults off with null.
  if (family == "mistral" || family == "ministral" || family == "dots1")
    return config.mentions("sliding_window");
  if (family.starts_with("llama4")) return config.mentions("attention_chunk_size");
  return family != "minimax" && std::ranges::none_of(kMixedFamilies, [&](std::string_view name) {
           return family.starts_with(name);
         });
}

LayerKinds find_kinds(const ConfigFile& config) {
  const ConfigFile::Names count_names = {"num_hidden_layers", "n_layer", "n_layers", "num_layers"};
  LayerKinds kinds = listed_kinds(config);
  const std::int64_t layers = kinds.empty() ? config.required_size(count_names) : config.size(count_names);
  if (layers > kMaxLayers) config.refuse(std::format("a model can have at most {} layers", kMaxLayers));
  if (kinds.empty()) kinds = recurrent_kinds(config, layers);
  if (kinds.empty()) kinds = local_kinds(config, layers);
  if (kinds.empty()) {
    if (!is_plain_transformer(config))
      config.refuse(
          R"(the model's layers do not all have full attention, and there is no "layer_types" to say which do)");
    kinds.assign(layers, kFull);
  }
  if (layers > 0 && layers != std::ssize(kinds))
    config.refuse(
        std::format("the model has {} layers, but the file lists the kinds of {}", layers, kinds.size()));
  return kinds;
}

// With `one_block_each`, a layer that has attention or a recurrent block has no feed-forward block.
void count_kinds(const LayerKinds& kinds, bool one_block_each, ModelShape& shape) {
  const auto count = [&](LayerKind kind) { return std::ranges::count(kinds, kind); };
  const std::int64_t ffn_only = count(kDenseOnly) + count(kExpertsOnly);
  shape.num_layers = std::ssize(kinds);
  shape.local_attention_layers = count(kSliding) + count(kChunked);
  shape.recurrent_layers = count(kRecurrent) + count(kFullAndRecurrent);
  shape.layers_without_attention = count(kRecurrent) + ffn_only;
  shape.layers_without_ffn = one_block_each || ffn_only > 0 ? shape.num_layers - ffn_only : 0;
  shape.dense_layers = count(kDenseOnly);
}

}  // namespace

void read_layer_kinds(const ConfigFile& config, ModelShape& shape) {
  const LayerKinds kinds = find_kinds(config);
  count_kinds(kinds, config.family() == "nemotron_h" || config.is_on("hybrid_override_pattern"), shape);
  if (shape.local_attention_layers == 0) return;
  const bool is_chunked = std::ranges::contains(kinds, kChunked);
  const std::int64_t window = is_chunked ? config.size({"attention_chunk_size"}) : sliding_window_of(config);
  // A token attends only to the earlier tokens of its chunk.
  shape.attention_window = is_chunked ? window / 2 : window;
  if (spans_every_sample(config, window)) shape.local_attention_layers = 0;
}

}  // namespace dcp::packing

dcp::ModelShape dcp::with_layer_pattern(ModelShape shape, std::string_view pattern) {
  try {
    packing::count_kinds(packing::kinds_of_pattern(pattern), /*one_block_each=*/true, shape);
  } catch (const UsageError& error) {
    throw UsageError(std::format(
        "{} in --hybrid-layer-pattern. Give --num-layers and --full-attention-layers too", error.what()));
  }
  return shape;
}
