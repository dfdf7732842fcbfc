#include "packing/model_config/config_file.h"

#include <algorithm>
#include <format>
#include <nlohmann/json.hpp>

#include "dcp/error.h"
#include "dcp/text_file.h"

namespace dcp::packing {
namespace {

// Python writes these words for some floats, although JSON lacks them. No size that dcp reads can be one, and
// an infinite window is no window. Each becomes a 0 of the same width, so that errors keep their columns.
std::string without_python_floats(std::string text) {
  bool is_in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') is_in_string = !is_in_string;
    if (is_in_string) {
      if (text[i] == '\\') ++i;
      continue;
    }
    for (const std::string_view word : {"Infinity", "NaN"}) {
      if (text.compare(i, word.size(), word) == 0)
        text.replace(i, word.size(), std::format("{:<{}}", 0, word.size()));
    }
  }
  return text;
}

// A multimodal model keeps its language model under one of these keys.
const nlohmann::json* inner_language_model(const nlohmann::json& config) {
  for (const char* name : {"text_config", "llm_config", "language_config", "thinker_config"}) {
    if (const auto found = config.find(name); found != config.end() && found->is_object()) return &*found;
  }
  return nullptr;
}

}  // namespace

ConfigFile::ConfigFile(std::string path) : path_(std::move(path)) {
  try {
    root_ =
        std::make_unique<nlohmann::json>(nlohmann::json::parse(without_python_floats(read_text_file(path_))));
  } catch (const nlohmann::json::exception& error) {
    throw Error(std::format("{}: not a model's config.json in UTF-8: {}", path_, error.what()));
  }
  for (const nlohmann::json* config = root_.get(); config != nullptr && config->is_object();
       config = inner_language_model(*config)) {
    values_.clear();
    for (const auto& [name, value] : config->items()) values_.emplace(name, &value);
    if (is_on("model_type")) family_ = text("model_type");
  }
  // MPT and DBRX group some keys, and Kimi groups those of its linear attention.
  for (const std::string group : {"attn_config", "ffn_config", "linear_attn_config"}) {
    const nlohmann::json* const members = find(group);
    if (members == nullptr || !members->is_object()) continue;
    const std::string prefix = group == "linear_attn_config" ? group + "." : "";
    for (const auto& [name, value] : members->items()) values_.emplace(prefix + name, &value);
    values_.erase(group);
  }
}

ConfigFile::~ConfigFile() = default;

const nlohmann::json* ConfigFile::find(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() || found->second->is_null() ? nullptr : found->second;
}

bool ConfigFile::is_list(std::string_view name) const {
  const nlohmann::json* const value = find(name);
  return value != nullptr && value->is_array();
}

bool ConfigFile::is_text(std::string_view name) const {
  const nlohmann::json* const value = find(name);
  return value != nullptr && value->is_string();
}

bool ConfigFile::is_on(std::string_view name) const {
  const nlohmann::json* const value = find(name);
  return value != nullptr && !value->empty() && *value != false && *value != 0 &&
         *value != nlohmann::json("");
}

std::vector<std::string_view> ConfigFile::keys_that_are_on() const {
  std::vector<std::string_view> names;
  for (const auto& [name, value] : values_) {
    if (is_on(name)) names.emplace_back(name);
  }
  return names;
}

std::int64_t ConfigFile::size_of(std::string_view name, const nlohmann::json& value) const {
  if (value.is_number_unsigned() && value.get<std::uint64_t>() < (1U << 30)) return value;
  fail_type(name, is_list(name) && &value != find(name) ? "a list of whole numbers"
                                                        : "a whole number from 0 to 2^30");
}

std::int64_t ConfigFile::size(Names names) const {
  for (const std::string_view name : names) {
    if (const nlohmann::json* const value = find(name)) return size_of(name, *value);
  }
  return 0;
}

std::int64_t ConfigFile::required_size(Names names) const {
  if (const std::int64_t value = size(names)) return value;
  refuse(std::format("found no \"{}\"", *names.begin()));
}

std::string ConfigFile::text(std::string_view name) const {
  const nlohmann::json* const value = find(name);
  if (value == nullptr) return "";
  if (!value->is_string()) fail_type(name, "a string");
  return *value;
}

std::vector<std::int64_t> ConfigFile::sizes(std::string_view name) const {
  std::vector<std::int64_t> result;
  const nlohmann::json* const list = find(name);
  if (list == nullptr) return result;
  if (!list->is_array()) fail_type(name, "a list of whole numbers");
  for (const nlohmann::json& value : *list) result.push_back(size_of(name, value));
  return result;
}

std::vector<std::string> ConfigFile::texts(std::string_view name) const {
  const nlohmann::json* const list = find(name);
  if (list == nullptr) return {};
  if (!list->is_array() || !std::ranges::all_of(*list, &nlohmann::json::is_string))
    fail_type(name, "a list of strings");
  return *list;
}

void ConfigFile::fail_type(std::string_view name, std::string_view type) const {
  refuse(std::format("\"{}\" must be {}", name, type));
}

void ConfigFile::refuse(std::string_view cause) const {
  throw Error(
      std::format("{}: {}. In place of --model-config, you can give --num-layers, --hidden-size, "
                  "--num-attention-heads and "
                  "--full-attention-layers, or the coefficients from dcp-plan --fit",
                  path_, cause));
}

}  // namespace dcp::packing
