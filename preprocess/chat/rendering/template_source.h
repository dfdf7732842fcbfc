// Finds a model's chat template and the variables that go with it, where transformers looks for them.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "chat/template/template.h"
#include "dcp/tokenizer.h"

namespace dcp {

struct ChatTemplate {
  std::string source;
  jinja::Template parsed;
};

struct ModelTemplates {
  ChatTemplate usual;
  std::optional<ChatTemplate> tool_use;  // Where a model has one, it is used for the records that have tools.
  std::map<std::string, std::string> special_tokens;  // For example, "eos_token" is "</s>".
};

// `choice` is as ChatOptions::chat_template describes it. Throws UsageError.
ModelTemplates load_templates(const std::string& choice, const Tokenizer& tokenizer);

}  // namespace dcp
