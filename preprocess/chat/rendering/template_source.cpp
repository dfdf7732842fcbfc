#include "chat/rendering/template_source.h"

#include <array>
#include <format>
#include <ranges>

#include "chat/records/json_tree.h"
#include "dcp/chat.h"
#include "dcp/file.h"
#include "dcp/internal/hub.h"
#include "dcp/internal/joined.h"
#include "dcp/text_file.h"
#include "tokenizer/files/json_file.h"

namespace dcp {
namespace {

struct TemplateText {
  std::string file;  // It is named in errors.
  std::string source;
};
using NamedTemplates = std::map<std::string, TemplateText>;

// Returns nothing for a tokenizer that has no files.
std::optional<std::string> tokenizer_folder(const Tokenizer& tokenizer) {
  const TokenizerOptions& options = tokenizer.info().options;
  if (options.model.empty() && options.vocab_file.empty()) return std::nullopt;
  const std::string path = options.model.empty() ? options.vocab_file : resolve_hub_name(options.model);
  return file_status(path).value_or(FileStatus{}).is_directory ? path : directory_of(path);
}

// Settings often hold numbers that simdjson alone refuses, such as a model_max_length of 10^30.
void with_settings(const std::string& path, const auto& read) {
  SpareMemory spare;
  JsonTree tree(spare);
  const JsonNode* const settings = tree.parse_text(TextFile(path).text());
  if (settings == nullptr || !settings->is_object()) throw UsageError(path + ": this is not a JSON object");
  read(*settings);
}

// "chat_template" is one template, or a list of named ones.
NamedTemplates templates_in_settings(const JsonNode& settings, const std::string& path) {
  const JsonNode* const stored = settings.find("chat_template");
  if (stored == nullptr) return {};
  if (stored->is_string()) return {{"default", {path, std::string(stored->text)}}};
  NamedTemplates named;
  for (const JsonNode& entry : stored->items) {
    const JsonNode* const name = stored->is_object() ? nullptr : entry.find("name");
    const JsonNode* const source = stored->is_object() ? &entry : entry.find("template");
    if (source == nullptr || !source->is_string())
      throw UsageError(path + R"(: an entry of "chat_template" has no "template" that is a string)");
    named[std::string(name != nullptr ? name->text : entry.key)] = {path, std::string(source->text)};
  }
  return named;
}

NamedTemplates templates_in_json_file(const std::string& path) {
  NamedTemplates named;
  with_settings(path, [&](const JsonNode& settings) { named = templates_in_settings(settings, path); });
  return named;
}

TemplateText read_template_file(const std::string& path) { return {path, read_text_file(path)}; }

// Template files take the place of all the templates in tokenizer_config.json, as they do in transformers.
NamedTemplates templates_in_files(const std::string& folder) {
  constexpr std::string_view kEnding = ".jinja";
  NamedTemplates named;
  if (const std::string path = folder + "/chat_template.jinja"; file_status(path))
    named["default"] = read_template_file(path);
  const std::string more = folder + "/additional_chat_templates/";
  for (const std::string& name : list_directory(more)) {
    if (name.ends_with(kEnding))
      named[name.substr(0, name.size() - kEnding.size())] = read_template_file(more + name);
  }
  return named;
}

void read_special_token_names(const JsonNode& settings, std::map<std::string, std::string>& tokens) {
  for (const JsonNode& member : settings.items) {
    if (member.key == "extra_special_tokens") read_special_token_names(member, tokens);
    const JsonNode* const name = member.is_object() ? member.find("content") : &member;
    if (member.key.ends_with("_token") && name != nullptr && name->is_string())
      tokens[std::string(member.key)] = name->text;
  }
}

// Reads the special tokens, and returns the tokenizer's own templates.
NamedTemplates read_tokenizer_folder(const std::string& folder, std::map<std::string, std::string>& tokens) {
  NamedTemplates named = templates_in_files(folder);
  for (const char* name : {"special_tokens_map.json", "tokenizer_config.json", "chat_template.json"}) {
    const std::string path = folder + "/" + name;
    if (!file_status(path)) continue;
    with_settings(path, [&](const JsonNode& settings) {
      read_special_token_names(settings, tokens);
      if (!named.contains("default")) named.merge(templates_in_settings(settings, path));
    });
  }
  return named;
}

ChatTemplate parse_template(const TemplateText& text) {
  try {
    return {text.source, jinja::Template::parse(text.source)};
  } catch (const jinja::TemplateError& error) {
    throw UsageError(std::format("{}: {}", text.file, error.what()));
  }
}

NamedTemplates choose_templates(const std::string& choice, NamedTemplates own,
                                const std::string& tokenizer_name) {
  if (choice.contains("{{") || choice.contains("{%")) return {{"default", {"the chat template", choice}}};
  const bool wants_own = choice.empty() || choice == "tokenizer";
  if (!wants_own && own.contains(choice) && !file_status(choice)) return {{"default", own.at(choice)}};
  if (!wants_own && !file_status(choice)) {
    throw UsageError(
        std::format("--chat-template: cannot read {}. Give \"tokenizer\", the name of one of the tokenizer's "
                    "templates, a file, "
                    "or the text of a template",
                    choice));
  }
  if (!wants_own && !choice.ends_with(".json")) return {{"default", read_template_file(choice)}};
  NamedTemplates named = wants_own ? std::move(own) : templates_in_json_file(choice);
  if (named.contains("default")) return named;
  const std::string& owner = wants_own ? tokenizer_name : choice;
  if (!named.empty()) {
    throw UsageError(std::format("{} has no default chat template. Choose one with --chat-template: {}",
                                 owner, joined(named | std::views::keys, ", ")));
  }
  throw UsageError(std::format(
      "{} has no chat template, and the layout is never guessed. Give --chat-template the model's "
      "chat_template.jinja, or give --chat-format ({})",
      owner, joined(chat_format_names(), ", ")));
}

}  // namespace

ModelTemplates load_templates(const std::string& choice, const Tokenizer& tokenizer) {
  const TokenizerInfo& info = tokenizer.info();
  std::map<std::string, std::string> tokens;
  for (const auto& [name, id] : {std::pair("bos_token", info.bos_id), std::pair("eos_token", info.eos_id)}) {
    if (id) tokens[name] = tokenizer.decode(std::array{std::int64_t{*id}});
  }
  const std::optional<std::string> folder = tokenizer_folder(tokenizer);
  const NamedTemplates named =
      choose_templates(choice, folder ? read_tokenizer_folder(*folder, tokens) : NamedTemplates(),
                       info.options.model.empty() ? info.options.type : info.options.model);
  const auto tool_use = named.find("tool_use");
  return {parse_template(named.at("default")),
          tool_use != named.end() ? std::optional(parse_template(tool_use->second)) : std::nullopt,
          std::move(tokens)};
}

}  // namespace dcp
