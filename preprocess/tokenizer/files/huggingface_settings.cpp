#include "preprocess/tokenizer/files/huggingface_settings.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <ranges>

#include "dcp/file.h"
#include "preprocess/tokenizer/files/json_file.h"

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

std::vector<std::string> listed_tokens(const nlohmann::json& config) {
  std::map<long, std::string> by_id;
  if (const auto listed = config.find("added_tokens_decoder");
      listed != config.end() && listed->is_object()) {
    for (const auto& [id, token] : listed->items())
      by_id[std::strtol(id.c_str(), nullptr, 10)] = text_of(token);
  }
  return by_id | std::views::values | std::ranges::to<std::vector>();
}

}  // namespace

SpecialTokens read_special_tokens(const std::string& json_path) {
  if (std::filesystem::path(json_path).filename() != "tokenizer.json") return {};
  const std::string folder = directory_of(json_path);
  const nlohmann::json config = read_settings(folder + "/tokenizer_config.json");
  const nlohmann::json older = read_settings(folder + "/special_tokens_map.json");
  const auto file_with = [&](const char* key) -> const nlohmann::json& {
    return config.contains(key) ? config : older;
  };
  std::array<std::string, kRoles> tokens;
  for (auto&& [token, key] : std::views::zip(tokens, kKeys)) token = text_setting(file_with(key), key);

  const std::string named_class = text_setting(config, "tokenizer_class");
  const std::string model_type = text_setting(parse_settings(folder + "/config.json"), "model_type");
  const bool names_eos = !tokens[kEos].empty() || !tokens[kSep].empty();
  const Family* family = family_of(named_class.substr(0, named_class.find("Tokenizer")), &Family::classes);
  if (family == nullptr && (named_class.empty() || !names_eos))
    family = family_of(model_type, &Family::model_types);
  SpecialTokens special;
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
  special.all = listed_tokens(config);
  special.all.append_range(tokens);
  for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
    for (const nlohmann::json& token : file_with(key).value(key, nlohmann::json()))
      special.all.push_back(text_of(token));
  }
  return special;
}

}  // namespace dcp
