#include "chat/message_reader.h"

#include <algorithm>
#include <array>
#include <format>

#include "input/record.h"

namespace dcp {
namespace {

// What templates render beside the content.
constexpr std::array<std::string_view, 5> kRichMessageKeys = {"tool_calls", "function_call",
                                                              "reasoning_content", "reasoning", "thinking"};
constexpr std::array<std::string_view, 2> kRichRecordKeys = {"tools", "documents"};

[[noreturn]] void fail_not_plain(const std::string& what) {
  throw BadRecord(what + ", which needs the model's own template (chat_template= in Python)");
}

bool is_blank(JsonLine::Element value) {
  if (value.is_array()) return simdjson::dom::array(value).size() == 0;
  return value.is_null() || (value.is_string() && (value.get_string().value_unsafe().empty() ||
                                                   value.get_string().value_unsafe() == "[]"));
}

std::string_view usual_role(std::string_view role) {
  if (role == "human") return "user";
  if (role == "gpt" || role == "model") return "assistant";
  return role == "observation" ? "tool" : role;
}

}  // namespace

MessageReader::MessageReader(std::string named_key, bool plain_only, SpareMemory& spare)
    : named_key_(std::move(named_key)), plain_only_(plain_only), json_(spare) {}

std::vector<std::string> MessageReader::keys(const std::string& named_key) {
  std::vector<std::string> keys = {"messages", "conversations", "prompt", "completion"};
  if (!named_key.empty()) keys = {named_key};
  keys.insert(keys.end(), kRichRecordKeys.begin(), kRichRecordKeys.end());
  keys.insert(keys.end(), {"system", "chat_template_kwargs"});
  return keys;
}

std::span<const Conversation> MessageReader::read(std::string_view record) {
  json_.trim();
  messages_.clear();
  conversations_.clear();
  replaced_surrogates_ = 0;
  const Element root = json_.parse(record);
  read_messages(root);
  if (messages_.empty()) throw BadRecord("the list of messages is empty");
  if (const auto system = find(root, "system");
      system && !is_blank(*system) && messages_[0].role != "system") {
    if (!system->is_string())
      throw BadRecord(std::format("\"system\" is {}, not a string", describe(*system)));
    messages_.insert(messages_.begin(), {"system", text_of(*system), false, {}});
  }
  for (const std::string_view key : kRichRecordKeys) {
    const std::optional<Element> value = plain_only_ ? find(root, key) : std::nullopt;
    if (value && !is_blank(*value)) fail_not_plain(std::format("the record has \"{}\"", key));
  }
  for (auto first = messages_.begin(); first != messages_.end();) {
    const auto end = std::ranges::find(first + 1, messages_.end(), "system", &ChatMessage::role);
    conversations_.emplace_back(std::exchange(first, end), end);
  }
  return conversations_;
}

// A null is as good as no key, since that is how tables hold one.
std::optional<JsonLine::Element> MessageReader::find(Element object, std::string_view key) const {
  const std::optional<Element> found = json_.find_child(object, key);
  return found && !found->is_null() ? found : std::nullopt;
}

std::string_view MessageReader::text_of(Element string) {
  const JsonLine::Text text = json_.restore(string.get_string().value_unsafe());
  replaced_surrogates_ += text.replaced_surrogates;
  return text.text;
}

void MessageReader::read_messages(Element root) {
  const auto read_under = [&](std::string_view key) {
    const std::optional<Element> list = find(root, key);
    if (list) read_list(*list, key, true);
    return list.has_value();
  };
  if (!named_key_.empty()) {
    if (!read_under(named_key_)) throw missing_key(named_key_, json_.keys_of(root));
    return;
  }
  if (read_under("messages") || read_under("conversations")) return;
  const std::optional<Element> prompt = find(root, "prompt");
  const std::optional<Element> completion = find(root, "completion");
  if (!prompt || !completion) throw missing_key(prompt ? "completion" : "messages", json_.keys_of(root));
  read_side(*prompt, "prompt", "user");
  read_side(*completion, "completion", "assistant");
}

void MessageReader::read_side(Element value, std::string_view key, std::string_view role) {
  if (!value.is_string()) return read_list(value, key, role == "assistant");
  messages_.push_back({role, text_of(value), role == "assistant", {}});
}

void MessageReader::read_list(Element list, std::string_view key, bool may_supervise) {
  if (!list.is_array())
    throw BadRecord(std::format("\"{}\" is {}, not a list of messages", key, describe(list)));
  std::size_t index = 0;
  for (const Element object : simdjson::dom::array(list)) {
    try {
      messages_.push_back(read_message(object));
    } catch (const BadRecord& fault) {
      throw BadRecord(std::format("{}[{}] {}", key, index, fault.what()));
    }
    messages_.back().supervised &= may_supervise;
    messages_.back().list_key = key;
    messages_.back().list_index = index++;
  }
}

ChatMessage MessageReader::read_message(Element object) {
  if (!object.is_object()) throw BadRecord(std::format("is {}, not an object", describe(object)));
  ChatMessage message;
  bool has_weight = true;
  for (const auto [stored_key, value] : simdjson::dom::object(object)) {
    const std::string_view key = json_.restore(stored_key).text;
    if (value.is_null()) continue;
    if (key == "role" || key == "from") {
      if (value.is_string()) message.role = usual_role(text_of(value));
    } else if (key == "content" || key == "value") {
      if (value.is_string()) message.content = text_of(value);
      if (!value.is_string() && !value.is_array())
        throw BadRecord(std::format("has {} as its content, not a string", describe(value)));
      if (plain_only_ && value.is_array()) fail_not_plain("has a list of parts as its content");
    } else if (key == "weight") {
      has_weight = read_weight(value);
    } else if (plain_only_ && std::ranges::contains(kRichMessageKeys, key) && !is_blank(value)) {
      fail_not_plain(std::format("has \"{}\"", key));
    }
  }
  if (message.role.empty()) throw BadRecord("has no \"role\" or \"from\" that is a string");
  if (plain_only_ && message.role != "user" && message.role != "assistant" && message.role != "system") {
    fail_not_plain(
        std::format("has the role {:?} and not system, user or assistant", message.role.substr(0, 40)));
  }
  if (plain_only_ && !message.content) throw BadRecord("has no \"content\" or \"value\"");
  message.supervised = has_weight && message.role == "assistant";
  return message;
}

bool MessageReader::read_weight(Element weight) const {
  double value = 0;
  if (!json_.blanked_numbers().empty())
    throw BadRecord("has a weight, which cannot be read beside NaN or a huge number");
  if (weight.get(value) != simdjson::SUCCESS || (value != 0 && value != 1))
    throw BadRecord("has a weight other than 0 or 1");
  return value == 1;
}

}  // namespace dcp
