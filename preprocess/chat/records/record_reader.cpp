#include "chat/records/record_reader.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <format>
#include <ranges>

#include "chat/records/message_reader.h"
#include "chat/whitespace.h"
#include "input/record.h"

namespace dcp {
namespace {

BadRecord missing_chat_key(std::string_view key, const JsonNode& root) {
  return missing_key(key,
                     root.items | std::views::transform(&JsonNode::key) | std::ranges::to<std::vector>());
}

std::string_view string_of(const JsonNode& value) {
  if (!value.is_string())
    throw BadRecord(std::format("\"{}\" is {}, not a string", value.key, value.describe()));
  return value.text;
}

ChatMessage text_message(std::string_view role, std::string_view text, std::string_view key) {
  return {.role = role, .content = text, .supervised = role == "assistant", .list_key = key};
}

void mask(std::span<ChatMessage> messages) {
  for (ChatMessage& message : messages) message.supervised = false;
}

bool has_role(Conversation messages, std::string_view role) {
  return std::ranges::contains(messages, role, &ChatMessage::role);
}

bool is_same_message(const ChatMessage& a, const ChatMessage& b) {
  const auto same_json = [](const JsonNode* x, const JsonNode* y) {
    return x == nullptr || y == nullptr ? x == y : *x == *y;
  };
  return a.role == b.role && a.content == b.content && a.reasoning == b.reasoning &&
         same_json(a.json_content, b.json_content) &&
         std::ranges::equal(a.calls, b.calls, same_json, &ToolCall::stored, &ToolCall::stored);
}

// The messages that both sides share are the prompt. Each side keeps at least one message of its own.
std::size_t count_shared(Conversation chosen, Conversation rejected) {
  const auto shared = std::ranges::mismatch(chosen, rejected, is_same_message).in1 - chosen.begin();
  return std::min({static_cast<std::size_t>(shared), chosen.size() - 1, rejected.size() - 1});
}

// As in TRL, the prompt of two strings is their common start, without a space at its end.
std::size_t count_shared(std::string_view chosen, std::string_view rejected) {
  std::size_t shared = std::ranges::mismatch(chosen, rejected).in1 - chosen.begin();
  while (shared > 0 && shared < chosen.size() && (chosen[shared] & 0xC0) == 0x80) --shared;
  return shared > 0 && chosen[shared - 1] == ' ' ? shared - 1 : shared;
}

// Tables often hold a boolean as text.
bool is_undesirable(const JsonNode& label) {
  const auto spells = [&](const char* word) { return boost::iequals(label.text, word); };
  return label.equals(0) || label.equals(-1) ||
         std::ranges::any_of(std::array{"false", "0", "undesirable"}, spells);
}

// Returns the first of these members that is not empty, or else the first that the record has.
const JsonNode* find_filled(const JsonNode& root, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (const JsonNode* value = root.find(key); value != nullptr && !value->is_blank()) return value;
  }
  return root.find_any(keys);
}

// Some trainers put the loss flags on the record: one for all of it, or a list with one for each message.
void apply_record_flags(const JsonNode& root, std::span<ChatMessage> messages) {
  for (const std::string_view key : {"weight", "loss_weight", "loss_mask", "step_loss_mask"}) {
    const JsonNode* const flags = root.find(key);
    if (flags == nullptr) continue;
    if (flags->equals(0)) mask(messages);
    if (flags->items.empty()) continue;
    const auto is_flag = [](const JsonNode& flag) { return flag.equals(0) || flag.equals(1); };
    if (flags->items.size() != messages.size() || !std::ranges::all_of(flags->items, is_flag))
      throw BadRecord(std::format("\"{}\" does not have a 0 or a 1 for each message", key));
    for (auto&& [message, flag] : std::views::zip(messages, flags->items))
      message.supervised &= flag.equals(1);
  }
}

// An answer that is a string may have its reasoning beside it in the record.
void add_reasoning(const JsonNode& root, ChatMessage& answer) {
  const JsonNode* const reasoning = find_filled(root, {"reasoning_content", "reasoning", "thinking"});
  if (reasoning == nullptr || !reasoning->is_string() || answer.stored != nullptr ||
      answer.content.value_or("").contains(strip(reasoning->text))) {
    return;
  }
  answer.reasoning = reasoning->text;
  answer.reasoning_key = reasoning->key;
}

void refuse_unwanted(const JsonNode& root) {
  if (const JsonNode* label = root.find_any({"label", "kto_tag"});
      label != nullptr && is_undesirable(*label)) {
    throw BadRecord(std::format(
        "\"{}\" marks the answer as undesirable, so it must not be trained on as a chat", label->key));
  }
  // NeMo names the roles that are left out of the loss.
  if (const JsonNode* roles = root.find("mask");
      roles != nullptr && boost::icontains(roles->text, "assistant"))
    throw BadRecord("\"mask\" leaves the assistant's turns out of the loss, and dcp supervises no others");
}

[[noreturn]] void refuse_pair(const JsonNode& side) {
  throw BadRecord(std::format(
      "the record has \"{}\", so it is a preference pair and not a chat (see --preference and --json-keys)",
      side.key));
}

}  // namespace

std::vector<std::string> RecordShape::keys() const {
  std::vector<std::string> keys = {named_key.empty() ? "messages" : named_key};
  const auto add = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (name != keys[0]) keys.emplace_back(name);
    }
  };
  if (named_key.empty()) {
    add({"conversations", "completion", "instruction", "question", "input", "context", "history", "output"});
    add({"response", "reasoning_content", "reasoning", "thinking", "system_prompt"});
    keys.insert(keys.end(), kMediaKeys.begin(), kMediaKeys.end());
  }
  if (!is_preference)
    add({"label", "kto_tag", "mask", "weight", "loss_weight", "loss_mask", "step_loss_mask"});
  add({"prompt", "chosen", "rejected", "rejected_response", "rejected_messages", "chosen_response"});
  add({"system", "tools", "functions", "documents", "chat_template_kwargs"});
  return keys;
}

RecordReader::RecordReader(RecordShape shape, SpareMemory& spare)
    : shape_(std::move(shape)), keys_(shape_.keys()), tree_(spare) {}

const ChatRecord& RecordReader::read(std::string_view line) {
  messages_.clear();
  rejected_.clear();
  record_.conversations.clear();
  record_.has_unused_system = false;
  const JsonNode& root = tree_.parse_record(line, keys_);
  if (const auto media = std::ranges::find_if(root.items, is_media); media != root.items.end())
    throw BadRecord(std::format("the record has \"{}\", and only text can be tokenized", media->key));
  shape_.is_preference ? read_pair(root) : read_chat(root);
  apply_record_flags(root, messages_);
  for (Messages* messages : {&messages_, &rejected_}) {
    if (messages->empty()) continue;
    add_system(root, *messages);
    record_.conversations.emplace_back(*messages);
  }
  record_.tools = read_items(root.find("tools"));
  if (const JsonNode* functions = read_items(root.find("functions"))) {
    if (record_.tools != nullptr && *record_.tools != *functions)
      throw BadRecord(R"(the record has both "tools" and "functions")");
    record_.tools = functions;
  }
  record_.documents = read_items(root.find("documents"));
  record_.variables = nullptr;
  if (const JsonNode* variables = root.find("chat_template_kwargs");
      variables != nullptr && !variables->is_blank()) {
    const JsonNode& object = decoded(*variables);
    if (!object.is_object() && !object.is_null())
      throw BadRecord(std::format("\"chat_template_kwargs\" is {}, not an object", object.describe()));
    if (!object.items.empty()) record_.variables = &object;
  }
  return record_;
}

void RecordReader::read_chat(const JsonNode& root) {
  refuse_unwanted(root);
  const JsonNode* const side =
      root.find_any({"rejected", "rejected_response", "rejected_messages", "chosen", "chosen_response"});
  // Some chat sets mark their rows with a boolean of the same name.
  const bool is_pair = side != nullptr && side->kind >= JsonNode::Kind::kString && !side->is_blank();
  if (!shape_.named_key.empty()) {
    const JsonNode* const list = root.find(shape_.named_key);
    if (list == nullptr) throw missing_chat_key(shape_.named_key, root);
    read_list(*list, messages_);
    // The user may choose one side of a pair, but it must be a whole conversation.
    if (is_pair && (!messages_.back().is_assistant() || !has_role(messages_, "user"))) refuse_pair(*side);
    return;
  }
  if (is_pair) refuse_pair(*side);
  const JsonNode* const answer = find_filled(root, {"completion", "output", "response"});
  if (const JsonNode* list = root.find_any({"messages", "conversations"})) {
    read_list(*list, messages_);
    // The answer to the last question may lie outside the list.
    if (answer == nullptr || answer->is_blank() || messages_.back().is_assistant()) return;
  } else {
    if (!read_prompt(root, messages_)) throw missing_chat_key("messages", root);
    if (answer == nullptr)
      throw missing_chat_key(root.find("prompt") != nullptr ? "completion" : "output", root);
    // The earlier answers in a prompt are context, whereas those in Alpaca's "history" are trained on.
    if (messages_[0].list_key == "prompt") mask(messages_);
  }
  read_side(*answer, "assistant", messages_);
  add_reasoning(root, messages_.back());
}

void RecordReader::read_pair(const JsonNode& root) {
  const JsonNode* const chosen = root.find("chosen");
  const JsonNode* const rejected = root.find("rejected");
  if (chosen == nullptr || rejected == nullptr)
    throw missing_chat_key(chosen == nullptr ? "chosen" : "rejected", root);
  read_side(*chosen, "assistant", messages_);
  read_side(*rejected, "assistant", rejected_);
  const std::size_t shared = count_shared(messages_, rejected_);

  Messages prompt;
  if (!read_prompt(root, prompt)) {
    const JsonNode* const list = root.find_any({"conversations", "messages"});
    if (list != nullptr && !has_role(messages_, "user")) read_list(*list, prompt);
  }
  if (has_role(std::span(messages_).first(shared), "user") && !messages_[0].is_assistant()) {
    // Each side is a whole conversation. Many such sets repeat the question in "prompt".
    for (const ChatMessage& message : prompt) {
      const auto repeats = [&](const ChatMessage& other) {
        return strip(other.content.value_or("")) == strip(message.content.value_or(""));
      };
      if (std::ranges::none_of(messages_, repeats))
        throw BadRecord(message.place() +
                        R"( is in neither "chosen" nor "rejected", which are whole conversations)");
    }
    prompt.clear();
    mask(std::span(messages_).first(shared));
    mask(std::span(rejected_).first(shared));
  } else if (prompt.empty()) {
    const bool are_strings = messages_[0].stored == nullptr && rejected_[0].stored == nullptr;
    const std::size_t size = are_strings ? count_shared(chosen->text, rejected->text) : 0;
    if (size == 0)
      throw BadRecord(R"(there is no "prompt", and "chosen" and "rejected" do not begin with the same one)");
    prompt.push_back(text_message("user", chosen->text.substr(0, size), chosen->key));
    messages_[0].content = chosen->text.substr(size);
    rejected_[0].content = rejected->text.substr(size);
  }
  mask(prompt);
  for (const auto& [side, key] : {std::pair(&messages_, chosen->key), std::pair(&rejected_, rejected->key)}) {
    if (std::ranges::none_of(*side, &ChatMessage::supervised))
      throw BadRecord(std::format("\"{}\" has no answer to supervise after the prompt", key));
    side->insert_range(side->begin(), prompt);
  }
}

// Reads "prompt", or else the question of an Alpaca or Dolly row. Returns false if the record has neither.
bool RecordReader::read_prompt(const JsonNode& root, Messages& out) {
  const JsonNode* const prompt = root.find("prompt");
  const JsonNode* const question = root.find_any({"instruction", "question", "input"});
  const JsonNode* const opening = root.find_any({"instruction", "question", "prompt"});
  // Some Alpaca sets add a "prompt" with the instruction already laid out, which only "completion" goes with.
  const bool has_more = question != nullptr || root.find_any({"context", "history"}) != nullptr;
  if (prompt != nullptr && (!has_more || !prompt->is_string() || root.find("completion") != nullptr)) {
    read_side(*prompt, "user", out);
    return true;
  }
  if (prompt == nullptr && question == nullptr) return false;
  if (const JsonNode* history = root.find("history"); history != nullptr && !history->is_blank())
    read_history(decoded(*history), out);
  std::vector<std::string_view> pieces;
  for (const JsonNode* piece : {opening, root.find("input"), root.find("context")}) {
    if (piece != nullptr && !string_of(*piece).empty()) pieces.push_back(piece->text);
  }
  out.push_back(
      text_message("user", tree_.join(pieces, "\n\n"), (opening != nullptr ? opening : question)->key));
  return true;
}

void RecordReader::read_history(const JsonNode& history, Messages& out) {
  const auto is_exchange = [](const JsonNode& item) {
    return item.is_list() && item.items.size() == 2 && std::ranges::all_of(item.items, &JsonNode::is_string);
  };
  if (!history.is_list() || !std::ranges::all_of(history.items, is_exchange))
    throw BadRecord("\"history\" is not a list of [question, answer] pairs");
  for (const JsonNode& exchange : history.items) {
    out.push_back(text_message("user", exchange.items[0].text, "history"));
    out.push_back(text_message("assistant", exchange.items[1].text, "history"));
  }
}

// A side is a string, one message or a list of messages.
void RecordReader::read_side(const JsonNode& value, std::string_view role, Messages& out) {
  if (value.is_object()) return read_message(value, value.key, std::nullopt, tree_, out);
  if (!value.is_string()) return read_list(value, out);
  if (value.text.starts_with("[{")) {
    const JsonNode* const list = tree_.parse_text(value.text);
    if (list != nullptr && list->items[0].find_any({"role", "from"}) != nullptr) return read_list(value, out);
  }
  out.push_back(text_message(role, value.text, value.key));
}

void RecordReader::read_list(const JsonNode& value, Messages& out) {
  const JsonNode* const parsed = value.is_string() ? tree_.parse_text(value.text) : nullptr;
  const JsonNode& list = parsed != nullptr && parsed->is_list() ? *parsed : value;
  if (!list.is_list())
    throw BadRecord(std::format("\"{}\" is {}, not a list of messages", value.key, list.describe()));
  if (list.items.empty()) throw BadRecord(std::format("the list \"{}\" is empty", value.key));
  for (const auto [index, item] : std::views::enumerate(list.items)) {
    const JsonNode* const object = item.text.starts_with('{') ? tree_.parse_text(item.text) : nullptr;
    read_message(object != nullptr ? *object : item, value.key, index, tree_, out);
  }
}

void RecordReader::add_system(const JsonNode& root, Messages& messages) {
  const JsonNode* const system = find_filled(root, {"system", "system_prompt"});
  if (system == nullptr || system->is_blank()) return;
  if (messages[0].role != "system") {
    messages.insert(messages.begin(), text_message("system", string_of(*system), system->key));
  } else if (system->is_string() && !messages[0].content.value_or("").contains(strip(system->text))) {
    record_.has_unused_system = true;
  }
}

const JsonNode& RecordReader::decoded(const JsonNode& value) {
  const JsonNode* const node = value.is_string() ? tree_.parse_text(value.text) : &value;
  if (node == nullptr) throw BadRecord(std::format("\"{}\" is a string that is not JSON", value.key));
  return *node;
}

// Reads the tools or the documents. Both the list and each of its items may be JSON text.
const JsonNode* RecordReader::read_items(const JsonNode* value) {
  if (value == nullptr || value->is_blank()) return nullptr;
  const JsonNode& list = decoded(*value);
  if (list.is_blank() || (list.is_object() && list.items.empty())) return nullptr;
  if (!list.is_list()) return &tree_.list(std::span(&list, 1));
  if (std::ranges::none_of(list.items, &JsonNode::is_string)) return &list;
  std::vector<JsonNode> items(std::from_range, list.items);
  for (JsonNode& item : items) {
    if (const JsonNode* object = item.text.starts_with('{') ? tree_.parse_text(item.text) : nullptr)
      item = *object;
  }
  return &tree_.list(items);
}

}  // namespace dcp
