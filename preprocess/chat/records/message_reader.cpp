#include "chat/records/message_reader.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <format>

#include "chat/whitespace.h"
#include "input/record.h"

namespace dcp {
namespace {

using namespace std::string_view_literals;

constexpr std::array kReasoningKeys = {"reasoning_content"sv, "reasoning"sv, "thinking"sv, "think"sv,
                                       "thought"sv,           "tool_plan"sv};
constexpr std::array kLossFlags = {"weight"sv,    "loss"sv,           "train"sv,      "training"sv,
                                   "loss_mask"sv, "step_loss_mask"sv, "loss_weight"sv};
// The role of a turn that holds only the assistant's tool calls.
constexpr std::string_view kCallRole = "function_call";

std::string_view usual_role(std::string_view role) {
  if (role == "user" || role == "assistant") return role;
  constexpr std::array<std::pair<std::string_view, std::string_view>, 16> kRoles = {{
      {"system", "system"},
      {"tool", "tool"},
      {"user", "user"},
      {"human", "user"},
      {"assistant", "assistant"},
      {"gpt", "assistant"},
      {"model", "assistant"},
      {"chatbot", "assistant"},
      {"bot", "assistant"},
      {"observation", "tool"},
      {"function", "tool"},
      {"function_response", "tool"},
      {"tool_response", "tool"},
      {"function_call", kCallRole},
      {"function-call", kCallRole},
      {"tool_call", kCallRole},
  }};
  for (const auto& [other, usual] : kRoles) {
    if (role == other || (role.size() == other.size() && boost::iequals(role, other, std::locale::classic())))
      return usual;
  }
  return role;
}

// A boolean under one of these keys is a switch of some other tool, and not reasoning.
bool is_reasoning(const JsonNode& member) {
  return std::ranges::contains(kReasoningKeys, member.key) && !member.is_blank() &&
         member.kind != JsonNode::Kind::kBool;
}

// Returns whether the member keeps its turn out of the loss.
bool turns_loss_off(const JsonNode& member) {
  if (member.is_null() || !std::ranges::contains(kLossFlags, member.key) || member.equals(1)) return false;
  if (!member.equals(0)) throw BadRecord(std::format("has a {} other than 0 or 1", member.key));
  return true;
}

bool is_text_part(const JsonNode& part) {
  const JsonNode* const type = part.find("type");
  if (type == nullptr) return part.is_string() || (part.items.size() == 1 && part.find("text") != nullptr);
  return type->text == "text" || type->text == "input_text" || type->text == "output_text";
}

bool is_media_part(const JsonNode& part) {
  const JsonNode* const type = part.find("type");
  return type != nullptr && (type->text.contains("image") || type->text.contains("audio") ||
                             type->text.contains("video") || type->text == "input_file");
}

class MessageParser {
 public:
  MessageParser(JsonTree& tree, ChatMessage& message) : tree_(tree), message_(message) {}

  // Returns whether the turn had the role that stands for tool calls.
  bool parse(const JsonNode& object) {
    if (!object.is_object()) throw BadRecord(std::format("is {}, not an object", object.describe()));
    message_.stored = &object;
    const JsonNode* content = nullptr;
    bool has_loss = true;
    for (const JsonNode& member : object.items) {
      if (member.is_null()) continue;
      if (member.key == "role" || member.key == "from") {
        if (member.is_string()) message_.role = usual_role(member.text);
      } else if (member.key == "content" || member.key == "value") {
        if (content != nullptr && content->key != member.key && !content->is_blank() && *content != member)
          throw BadRecord(R"(has both "content" and "value")");
        content = &member;
      } else if (member.key == "tool_calls" || member.key == "tool_call" || member.key == "function_call") {
        if (!member.is_blank()) add_calls(member, member.key);
      } else if (is_reasoning(member)) {
        set_reasoning(member);
      } else if (member.key == "train_detail" && !member.is_blank()) {
        throw BadRecord("has \"train_detail\", but only a whole turn can be kept out of the loss");
      } else if (is_media(member)) {
        throw BadRecord(std::format("has \"{}\", and only text can be tokenized", member.key));
      } else if (member.key == "mask" || member.key == "masked") {
        has_loss &= member.kind != JsonNode::Kind::kBool || member.equals(0);
      } else {
        has_loss &= !turns_loss_off(member);
      }
    }
    if (message_.role.empty()) throw BadRecord(R"(has no "role" or "from" that is a string)");
    const bool is_call_turn = message_.role == kCallRole;
    if (is_call_turn) message_.role = "assistant";
    if (const JsonNode* refusal = object.find("refusal"); refusal != nullptr && refusal->is_string()) {
      if (content == nullptr || content->is_blank()) content = refusal;
    }
    if (content != nullptr) is_call_turn ? read_call_turn(*content) : read_content(*content);
    if (message_.reasoning.empty()) read_reasoning_blocks(object);
    check(object);
    message_.supervised = has_loss && message_.is_assistant();
    return is_call_turn;
  }

 private:
  void check(const JsonNode& object) const {
    if (!message_.is_assistant() && !message_.calls.empty())
      throw BadRecord("has tool calls, but it is not the assistant's");
    if (message_.content || message_.role == "tool" || !message_.calls.empty() || !message_.reasoning.empty())
      return;
    if (std::ranges::none_of(object.items, must_be_rendered))
      throw BadRecord(R"(has no "content" or "value")");
  }

  // OpenRouter and LiteLLM store the reasoning as a list of blocks, often beside the same text as a string.
  void read_reasoning_blocks(const JsonNode& object) {
    const JsonNode* const blocks = object.find_any({"reasoning_details", "thinking_blocks"});
    if (blocks == nullptr || blocks->is_blank()) return;
    if (!blocks->is_list()) return set_reasoning(*blocks);
    std::vector<std::string_view> thoughts;
    for (const JsonNode& block : blocks->items)
      thoughts.push_back(text_of(block, {"text", "thinking", "summary"}, blocks->key));
    message_.reasoning = tree_.join(thoughts);
    message_.reasoning_key = blocks->key;
  }

  void read_content(const JsonNode& content) {
    message_.content_key = content.key;
    const auto is_part = [](const JsonNode& part) {
      return !part.is_string() && (is_text_part(part) || is_media_part(part));
    };
    if (content.is_string()) {
      message_.content = content.text;
    } else if (message_.role == "tool" &&
               !(content.is_list() && std::ranges::any_of(content.items, is_part))) {
      message_.json_content = &content;
    } else if (content.is_list()) {
      read_parts(content);
    } else {
      throw BadRecord(std::format("has {} as its content, not a string", content.describe()));
    }
  }

  void read_parts(const JsonNode& content) {
    std::vector<std::string_view> thoughts;
    for (const JsonNode& part : content.items) {
      const std::string where = std::format("{}[{}]", content.key, &part - content.items.data());
      const JsonNode* const type_node = part.find("type");
      const std::string_view type = type_node != nullptr ? type_node->text : "";
      if (part.is_object() && std::ranges::any_of(part.items, turns_loss_off))
        throw BadRecord(
            std::format("has a loss flag in {}, but only a whole turn can be kept out of the loss", where));
      if (is_text_part(part) && std::ranges::none_of(part.items, is_media)) {
        message_.parts.push_back(part.is_string() ? part.text
                                                  : text_of(part, {"text", "value", "content"}, where));
      } else if (type == "thinking" || type == "reasoning") {
        thoughts.push_back(text_of(part, {"thinking", "reasoning", "text", "value"}, where));
      } else if (type == "tool_use" || type == "tool_call") {
        const JsonNode* const call = part.find_any({"value", "tool_call"});
        add_calls(call != nullptr ? *call : part, where);
      } else {
        throw BadRecord(std::format("has {} as {}, and only text can be tokenized",
                                    type.empty() ? std::string(part.describe())
                                                 : std::format("a part of the type {:?}", type.substr(0, 40)),
                                    where));
      }
    }
    message_.content = tree_.join(message_.parts);
    if (!thoughts.empty())
      set_reasoning(
          {.kind = JsonNode::Kind::kString, .key = content.key, .text = tree_.join(thoughts), .items = {}});
  }

  static std::string_view text_of(const JsonNode& part, std::initializer_list<std::string_view> keys,
                                  std::string_view where) {
    const JsonNode* const text = part.find_any(keys);
    if (text == nullptr || !text->is_string()) throw BadRecord(std::format("has no string in {}", where));
    return text->text;
  }

  void set_reasoning(const JsonNode& member) {
    if (!member.is_string())
      throw BadRecord(std::format("has {} as its \"{}\", not a string", member.describe(), member.key));
    if (!message_.reasoning.empty() && message_.reasoning != member.text)
      throw BadRecord(
          std::format(R"(has different reasoning in "{}" and in "{}")", message_.reasoning_key, member.key));
    message_.reasoning = member.text;
    message_.reasoning_key = member.key;
  }

  // LLaMA-Factory lets such a turn open with its reasoning.
  void read_call_turn(const JsonNode& content) {
    constexpr std::string_view kClosing = "</think>";
    message_.content_key = content.key;
    JsonNode calls = content;
    if (const std::size_t end = content.text.find(kClosing);
        end != std::string_view::npos && trim_left(content.text).starts_with("<think>")) {
      JsonNode reasoning = content;
      reasoning.text = strip(trim_left(content.text.substr(0, end)).substr("<think>"sv.size()));
      if (!reasoning.text.empty()) set_reasoning(reasoning);
      calls.text.remove_prefix(end + kClosing.size());
    }
    add_calls(content.is_string() ? parsed(calls, content.key) : content, content.key);
  }

  const JsonNode& parsed(const JsonNode& value, std::string_view where) {
    const JsonNode* const node = value.is_string() ? tree_.parse_text(value.text) : &value;
    if (node == nullptr)
      throw BadRecord(std::format("has text that is not JSON as the tool call in {}", where));
    return *node;
  }

  void add_calls(const JsonNode& value, std::string_view where) {
    const JsonNode& calls = parsed(value, where);
    for (const JsonNode& call : calls.is_list() ? calls.items : std::span(&calls, 1))
      add_call(parsed(call, where), where);
  }

  void add_call(const JsonNode& stored, std::string_view where) {
    ToolCall call{.stored = &stored, .function = stored.find("function")};
    call.function = call.function != nullptr ? &parsed(*call.function, where) : &stored;
    call.name = call.function->find("name");
    if (call.name == nullptr || !call.name->is_string() || call.name->text.empty())
      throw BadRecord(std::format("has a tool call without a \"name\" in {}", where));
    call.arguments = call.function->find_any({"arguments", "parameters", "input", "args"});
    if (call.arguments == nullptr) {
      constexpr std::array kLabels = {"name"sv, "id"sv, "call_id"sv, "type"sv, "index"sv};
      for (const JsonNode& member : call.function->items) {
        if (!member.is_null() && !std::ranges::contains(kLabels, member.key))
          throw BadRecord(
              std::format("has a tool call with {:?} in place of \"arguments\"", member.key.substr(0, 40)));
      }
    } else if (!call.arguments->is_string()) {
      call.parsed_arguments = call.arguments;
    } else if (call.has_arguments()) {
      const JsonNode* const arguments = tree_.parse_text(call.arguments->text);
      if (arguments != nullptr && arguments->is_object()) call.parsed_arguments = arguments;
    }
    message_.calls.push_back(call);
  }

  JsonTree& tree_;
  ChatMessage& message_;
};

}  // namespace

void read_message(const JsonNode& object, std::string_view list_key, std::optional<std::size_t> list_index,
                  JsonTree& tree, std::vector<ChatMessage>& messages) {
  ChatMessage message{.role = {}, .list_key = list_key, .list_index = list_index};
  bool is_call_turn = false;
  try {
    is_call_turn = MessageParser(tree, message).parse(object);
  } catch (const BadRecord& fault) {
    throw BadRecord(message.place() + " " + fault.what());
  }
  if (is_call_turn && list_index > 0U && message.reasoning.empty() && messages.back().is_assistant() &&
      messages.back().supervised == message.supervised) {
    messages.back().calls.append_range(message.calls);
  } else {
    messages.push_back(std::move(message));
  }
}

bool is_interpreted(const JsonNode& member) {
  constexpr std::array kMessageKeys = {"role"sv,       "from"sv,      "content"sv,      "value"sv,
                                       "tool_calls"sv, "tool_call"sv, "function_call"sv};
  return member.is_null() || std::ranges::contains(kMessageKeys, member.key) || is_reasoning(member);
}

bool is_media(const JsonNode& member) {
  return std::ranges::contains(kMediaKeys, member.key) && member.kind >= JsonNode::Kind::kString &&
         !member.is_blank();
}

bool must_be_rendered(const JsonNode& member) {
  constexpr std::array kToolKeys = {"tools"sv, "functions"sv, "function_calls"sv, "tool_responses"sv};
  return std::ranges::contains(kToolKeys, member.key) && !member.is_blank();
}

}  // namespace dcp
