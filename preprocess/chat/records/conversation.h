// What every shape of chat record is reduced to. The views point into the record's JsonTree.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "chat/records/json_tree.h"

namespace dcp {

struct ToolCall {
  const JsonNode* stored = nullptr;    // The call as the record has it, with keys such as "id".
  const JsonNode* function = nullptr;  // The object that has the name. For a flat call, this is `stored`.
  const JsonNode* name = nullptr;
  const JsonNode* arguments = nullptr;  // As the record has them. A call may have none.
  // The same as a value. It is null if there are none, or if they are text that is not a JSON object.
  const JsonNode* parsed_arguments = nullptr;

  bool has_arguments() const {
    return arguments != nullptr && !(arguments->is_string() && arguments->text.empty());
  }
};

struct ChatMessage {
  std::string_view role;  // Other tools' names for the usual roles are translated.
  // The text, with its parts joined. It is missing where the record has none, and for `json_content`.
  std::optional<std::string_view> content = {};
  std::vector<std::string_view> parts = {};  // These are set if the content is a list of parts.
  const JsonNode* json_content = nullptr;    // A tool's result that is not text.
  std::string_view reasoning = {};
  std::vector<ToolCall> calls = {};
  bool supervised = false;

  // The rest says where the record has the message.
  const JsonNode* stored = nullptr;  // It is null for a message that was made from a string.
  std::string_view list_key = {};
  std::optional<std::size_t> list_index = {};
  std::string_view content_key = {};
  std::string_view reasoning_key = {};

  bool is_assistant() const { return role == "assistant"; }
  // Names the message or one of its fields in an error, for example "messages[2].content".
  std::string place(std::string_view field = {}) const {
    std::string text(list_key);
    if (list_index) text += "[" + std::to_string(*list_index) + "]";
    return field.empty() ? text : text + "." + std::string(field);
  }
};

using Conversation = std::span<const ChatMessage>;

struct ChatRecord {
  // One conversation, or the chosen and the rejected conversation of a preference pair. None is empty.
  std::vector<Conversation> conversations;
  const JsonNode* tools = nullptr;      // A list that is not empty, or null.
  const JsonNode* documents = nullptr;  // The same.
  const JsonNode* variables = nullptr;  // The object "chat_template_kwargs", or null.
  // Whether "system" was left out because the messages open with another system message.
  bool has_unused_system = false;
};

}  // namespace dcp
