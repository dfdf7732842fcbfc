#include "tokenizer/huggingface/huggingface_settings.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <format>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <ranges>
#include <set>

#include "dcp/file.h"
#include "tokenizer/files/json_file.h"

namespace dcp {
namespace {

enum Role { kBos, kEos, kUnknown, kSep, kPad, kCls, kMask, kRoles };
constexpr std::array<const char*, kRoles> kKeys = {"bos_token", "eos_token", "unk_token", "sep_token",
                                                   "pad_token", "cls_token", "mask_token"};

// Older models' files leave their special tokens to the defaults of a class in transformers.
struct Family {
  std::string_view classes;      // Without "Tokenizer", separated by spaces.
  std::string_view model_types;  // From config.json, which decides where the settings name no class.
  std::array<std::string_view, kRoles> defaults;
};

constexpr Family kFamilies[] = {
    {"GPT2", "gpt2", {"<|endoftext|>", "<|endoftext|>", "<|endoftext|>"}},
    {"Bert DistilBert Electra MobileBert",
     "bert distilbert electra mobilebert",
     {"", "", "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"}},
    {"Roberta XLMRoberta Bart Camembert",
     "roberta xlm-roberta bart camembert",
     {"<s>", "</s>", "<unk>", "</s>", "<pad>", "<s>", "<mask>"}},
    {"Llama", "", {"<s>", "</s>", "<unk>"}},
    {"T5", "t5 mt5", {"", "</s>", "<unk>", "", "<pad>"}},
    {"Albert", "albert", {"[CLS]", "[SEP]", "<unk>", "[SEP]", "<pad>", "[CLS]", "[MASK]"}},
    {"Deberta DebertaV2",
     "deberta deberta-v2",
     {"[CLS]", "[SEP]", "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"}},
    {"XLNet", "xlnet", {"<s>", "</s>", "<unk>", "<sep>", "<pad>", "<cls>", "<mask>"}}};

const Family* family_of(std::string_view name, std::string_view Family::* names) {
  const auto found = std::ranges::find_if(kFamilies, [&](const Family& family) {
    return std::ranges::any_of(family.*names | std::views::split(' '),
                               [&](const auto word) { return std::string_view(word) == name; });
  });
  return found == std::end(kFamilies) ? nullptr : found;
}

// Not simdjson, which refuses the huge model_max_length of most of these files.
nlohmann::json parse_settings(const std::string& path) {
  if (!file_status(path)) return nlohmann::json::object();
  return nlohmann::json::parse(TextFile(path).text(), nullptr, /*allow_exceptions=*/false);
}

// A model's config.json is spared this check, since Python writes Infinity in some.
nlohmann::json read_settings(const std::string& path) {
  nlohmann::json settings = parse_settings(path);
  if (!settings.is_object()) throw Error(path + ": not a valid JSON object. Download it again");
  return settings;
}

// A token is a string, or an object with the string in "content".
std::string text_of(const nlohmann::json& token) {
  const nlohmann::json& value = token.contains("content") ? token.at("content") : token;
  return value.is_string() ? value.get<std::string>() : "";
}

std::string text_setting(const nlohmann::json& settings, const char* key) {
  return settings.contains(key) ? text_of(settings.at(key)) : "";
}

bool is_set(const nlohmann::json& token, const char* key, bool absent = false) {
  return token.contains(key) && token.at(key).is_boolean() ? token.at(key).get<bool>() : absent;
}

// A token that is only a string is special.
DeclaredToken declared_by(const nlohmann::json& token, bool is_special = false) {
  is_special = is_special || is_set(token, "special", !token.is_object());
  return {{.text = text_of(token),
           .single_word = is_set(token, "single_word"),
           .strip_left = is_set(token, "lstrip"),
           .strip_right = is_set(token, "rstrip"),
           .special = is_special},
          is_set(token, "normalized", !is_special)};
}

// An object's keys in the order of the file, which nlohmann::json forgets. Its ordered kind of object would
// take quadratic time over the many thousand added tokens of some models.
std::vector<std::string> keys_in_order(const std::string& path, std::string_view pointer) {
  std::vector<std::string> keys;
  if (!file_status(path)) return keys;
  const simdjson::padded_string text(TextFile(path).text());
  simdjson::ondemand::parser parser;
  auto document = parser.iterate(text);
  simdjson::ondemand::object object;
  const auto status =
      pointer.empty() ? document.get_object().get(object) : document.at_pointer(pointer).get(object);
  if (status != simdjson::SUCCESS) return keys;
  for (auto member : object) {
    if (std::string_view key; member.unescaped_key().get(key) == simdjson::SUCCESS) keys.emplace_back(key);
  }
  return keys;
}

// tokenizer_config.json or special_tokens_map.json.
struct SettingsFile {
  std::string path;  // Empty if the file does not count.
  nlohmann::json json = path.empty() ? nlohmann::json::object() : read_settings(path);

  bool has_list(const char* key) const { return json.contains(key) && json.at(key).is_array(); }
  std::vector<DeclaredToken> list(const char* key) const {
    std::vector<DeclaredToken> tokens;
    if (!has_list(key)) return tokens;
    for (const nlohmann::json& token : json.at(key)) tokens.push_back(declared_by(token, true));
    return tokens;
  }
};

// A model's own roles, such as image_token: keys at the top, or in an extra_special_tokens that is an object.
std::vector<DeclaredToken> model_specific_tokens(const SettingsFile& config, const SettingsFile& older) {
  std::vector<std::pair<std::string, DeclaredToken>> roles;
  const auto set = [&](const std::string& key, const DeclaredToken& token) {
    const auto known = std::ranges::find(roles, key, [](const auto& role) { return role.first; });
    (known == roles.end() ? roles.emplace_back(key, token) : *known).second = token;
  };
  const auto set_from_top = [&](const SettingsFile& file, const auto& is_token) {
    for (const std::string& key : keys_in_order(file.path, "")) {
      if (key.ends_with("_token") && !std::ranges::contains(kKeys, key) && is_token(file.json.at(key)))
        set(key, declared_by(file.json.at(key), &file == &older));
    }
  };
  // This is the order in which transformers collects them.
  set_from_top(config, [](const nlohmann::json& value) { return value.contains("__type"); });
  set_from_top(older, [](const nlohmann::json& value) { return value.is_string() || value.is_object(); });
  set_from_top(config, [](const nlohmann::json& value) { return value.is_string(); });
  for (const SettingsFile* file : {&config, &older}) {
    for (const std::string& key : keys_in_order(file->path, "/extra_special_tokens"))
      set(key, declared_by(file->json.at("extra_special_tokens").value(key, nlohmann::json())));
  }
  return roles | std::views::values | std::ranges::to<std::vector>();
}

constexpr const char* kExtra = "extra_special_tokens";
constexpr const char* kAdditional = "additional_special_tokens";  // The older name.

// The list that transformers has before it reads added_tokens.json, if there is one.
std::optional<std::vector<DeclaredToken>> extra_tokens(const SettingsFile& config,
                                                       const SettingsFile& older) {
  const bool is_renamed = config.json.value(kExtra, nlohmann::json()).empty() && config.has_list(kAdditional);
  if (!is_renamed && !config.has_list(kExtra) && !older.has_list(kExtra)) return std::nullopt;
  std::vector<DeclaredToken> tokens = config.list(is_renamed ? kAdditional : kExtra);
  tokens.append_range(older.list(kExtra));
  return tokens;
}

std::map<std::int64_t, DeclaredToken> listed_tokens(const nlohmann::json& decoder) {
  std::map<std::int64_t, DeclaredToken> by_id;
  if (!decoder.is_object()) return by_id;
  for (const auto& [id, token] : decoder.items())
    by_id[std::strtoll(id.c_str(), nullptr, 10)] = declared_by(token);
  return by_id;
}

// added_tokens.json has only texts and ids.
std::map<std::int64_t, DeclaredToken> older_listed_tokens(const std::string& path,
                                                          const std::set<std::string>& special) {
  std::map<std::int64_t, DeclaredToken> by_id;
  const nlohmann::json tokens = read_settings(path);
  for (const auto& [text, id] : tokens.items()) {
    if (!id.is_number_integer())
      throw Error(std::format("{}: {:?} has no id. Download it again", path, text));
    by_id[id.get<std::int64_t>()] = {{.text = text, .special = special.contains(text)},
                                     !special.contains(text)};
  }
  return by_id;
}

// auto_map names classes as "module.Class", or as "owner/model--module.Class".
std::string remote_module_of(const nlohmann::json& config) {
  if (!config.contains("auto_map")) return "";
  const nlohmann::json& map = config.at("auto_map");
  const nlohmann::json& classes = map.contains("AutoTokenizer") ? map.at("AutoTokenizer") : map;
  for (const nlohmann::json& listed : classes) {
    std::string name = text_of(listed);
    if (const std::size_t dashes = name.rfind("--"); dashes != std::string::npos) name.erase(0, dashes + 2);
    if (!name.empty()) return name.substr(0, name.find('.'));
  }
  return "";
}

}  // namespace

SpecialTokens read_special_tokens(const std::string& json_path) {
  if (std::filesystem::path(json_path).filename() != "tokenizer.json") return {};
  return read_special_tokens_in(directory_of(json_path));
}

SpecialTokens read_special_tokens_in(const std::string& folder) {
  const SettingsFile config{folder + "/tokenizer_config.json"};
  SpecialTokens special;
  special.has_older_layout = !config.json.contains("added_tokens_decoder");
  const SettingsFile older{special.has_older_layout ? folder + "/special_tokens_map.json" : ""};
  const auto file_with = [&](const char* key) -> const nlohmann::json& {
    return older.json.contains(key) ? older.json : config.json;
  };
  std::array<std::string, kRoles> tokens;
  for (auto&& [token, key] : std::views::zip(tokens, kKeys)) token = text_setting(file_with(key), key);

  const std::string named_class = text_setting(config.json, "tokenizer_class");
  special.class_name = named_class;
  special.remote_module = remote_module_of(config.json);
  const std::string model_type = text_setting(parse_settings(folder + "/config.json"), "model_type");
  const bool names_eos = !tokens[kEos].empty() || !tokens[kSep].empty();
  const Family* family = family_of(named_class.substr(0, named_class.find("Tokenizer")), &Family::classes);
  if (family == nullptr && (named_class.empty() || !names_eos))
    family = family_of(model_type, &Family::model_types);
  if (family != nullptr) {
    for (auto&& [token, key, fallback] : std::views::zip(tokens, kKeys, family->defaults)) {
      if (!file_with(key).contains(key)) token = fallback;
    }
  } else if (!(names_eos && file_with("pad_token").contains("pad_token")) &&
             named_class != "PreTrainedTokenizerFast" && named_class != "TokenizersBackend") {
    special.unknown_class = named_class.empty() ? model_type : named_class;
  }
  special.bos = tokens[tokens[kBos].empty() ? kCls : kBos];
  special.eos = tokens[tokens[kEos].empty() ? kSep : kEos];
  special.pad = tokens[kPad];

  // transformers overlooks some when it decides which tokens of added_tokens.json are special.
  std::set<std::string> special_texts;
  for (const auto [token, key] : std::views::zip(tokens, kKeys)) {
    const nlohmann::json value = file_with(key).value(key, nlohmann::json(token));
    special.named.push_back(declared_by(value, older.json.contains(key)));
    if (value.is_string() || older.json.contains(key)) special_texts.insert(token);
  }
  special.named.append_range(model_specific_tokens(config, older));
  for (DeclaredToken& declared : special.named) declared.token.special = true;
  if (const auto extra = extra_tokens(config, older)) {
    special.named.append_range(*extra);
    for (const DeclaredToken& declared : *extra) special_texts.insert(declared.token.text);
  } else {
    special.named.append_range((older.has_list(kAdditional) ? older : config).list(kAdditional));
  }
  special.listed = special.has_older_layout
                       ? older_listed_tokens(folder + "/added_tokens.json", special_texts)
                       : listed_tokens(config.json.at("added_tokens_decoder"));
  for (DeclaredToken& declared : special.listed | std::views::values)
    declared.token.special |= std::ranges::contains(tokens, declared.token.text);
  return special;
}

}  // namespace dcp
