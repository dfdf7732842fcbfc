#include "chat/rendering/template_input.h"

#include <algorithm>
#include <format>

#include "chat/records/message_reader.h"
#include "input/record.h"

namespace dcp {
namespace {

using jinja::Origin;
using jinja::Value;
using FieldKind = Field::Kind;

// start() gives these origins out first.
constexpr Origin kScaffoldingOrigin = 1;
constexpr Origin kVariableOrigin = 2;

bool is_given(Value value) { return value.kind() != jinja::Kind::kUndefined; }

// Builds a list with a value for each item and its index.
Value map_to_list(jinja::Heap& heap, const auto& items, const auto& convert) {
  Value* const values = heap.allocate<Value>(items.size());
  for (std::uint32_t i = 0; i < items.size(); ++i) std::construct_at(values + i, convert(items[i], i));
  return heap.list({values, items.size()});
}

}  // namespace

class TemplateInput::DictBuilder {
 public:
  DictBuilder(jinja::Heap& heap, std::size_t max_members)
      : heap_(heap), members_(heap.allocate<jinja::Member>(max_members)) {}

  void add(std::string_view key, Value value, Origin key_origin = jinja::kFromTemplate) {
    std::construct_at(members_ + size_++, jinja::Member{Value::string(key, key_origin), value});
  }
  Value finish(Origin origin = jinja::kFromTemplate) { return heap_.dict({members_, size_}, origin); }

 private:
  jinja::Heap& heap_;
  jinja::Member* members_;
  std::size_t size_ = 0;
};

void TemplateInput::start(const InputForm& form) {
  form_ = &form;
  heap_.clear();
  fields_.assign({{FieldKind::kTemplate}, {FieldKind::kScaffolding}, {FieldKind::kOther}});
}

Origin TemplateInput::add(const Field& field) {
  if (fields_.size() > jinja::kMaxOrigin)
    throw BadRecord(
        std::format("the record has more than {} fields, the limit with a template", jinja::kMaxOrigin));
  fields_.push_back(field);
  return static_cast<Origin>(fields_.size() - 1);
}

Value TemplateInput::whole_text(std::string_view text, Field field) {
  field.need = Field::Need::kAllText;
  field.text = text;
  return Value::string(text, add(field));
}

Value TemplateInput::convert(const JsonNode& value, Origin origin) {
  switch (value.kind) {
    case JsonNode::Kind::kNull:
      return Value::none(origin);
    case JsonNode::Kind::kBool:
      return Value::boolean(value.integer != 0, origin);
    case JsonNode::Kind::kInteger:
      return Value::integer(value.integer, origin);
    case JsonNode::Kind::kFloat:
      return Value::real(value.real, origin);
    case JsonNode::Kind::kBigInteger:
      return Value::big_integer(value.text, origin);
    case JsonNode::Kind::kString:
      return Value::string(value.text, origin);
    case JsonNode::Kind::kList:
      return map_to_list(heap_, value.items,
                         [&](const JsonNode& item, auto) { return convert(item, origin); });
    case JsonNode::Kind::kObject:
      break;
  }
  DictBuilder dict(heap_, value.items.size());
  for (const JsonNode& member : value.items) dict.add(member.key, convert(member, origin), origin);
  return dict.finish();
}

// Every string in the value must be written in full. A template may spell true or null in its own way, so for
// any other member it is enough that its key or some of its value is written.
Value TemplateInput::convert_required(const JsonNode& value, const Field& field, Origin rest) {
  if (value.is_string()) return whole_text(value.text, field);
  if (value.is_list())
    return map_to_list(heap_, value.items,
                       [&](const JsonNode& item, auto) { return convert_required(item, field, rest); });
  if (!value.is_object()) return convert(value, rest);
  DictBuilder dict(heap_, value.items.size());
  for (const JsonNode& member : value.items) {
    Field own = field;
    own.need = Field::Need::kSomeBytes;
    const bool is_scalar = !member.is_string() && !member.is_null() && member.items.empty();
    const bool has_no_text = member.is_list() && std::ranges::none_of(member.items, &JsonNode::is_string);
    const Origin origin = is_scalar || has_no_text ? add(own) : rest;
    dict.add(member.key, convert_required(member, field, origin), origin);
  }
  return dict.finish();
}

Value TemplateInput::variable(const JsonNode& value, bool is_trusted) {
  return convert(value, is_trusted ? jinja::kFromTemplate : kVariableOrigin);
}

std::string_view TemplateInput::json_text(const JsonNode& value) {
  return jinja::to_json(heap_, convert(value, jinja::kFromTemplate)).text();
}

Value TemplateInput::messages(Conversation conversation, bool drops_call_content) {
  return map_to_list(heap_, conversation, [&](const ChatMessage& item, std::uint32_t i) {
    return message(item, i, drops_call_content);
  });
}

Value TemplateInput::message(const ChatMessage& message, std::uint32_t index, bool drops_call_content) {
  const Origin whole = add({.kind = FieldKind::kMessage, .message = index});
  const std::span<const JsonNode> stored =
      message.stored != nullptr ? message.stored->items : std::span<JsonNode>();
  DictBuilder dict(heap_, stored.size() + 7);
  const std::string_view role = message.role;
  const bool is_known =
      role == "user" || InputForm::index_of(role) != InputForm::kUser || template_.mentions(role);
  dict.add("role", Value::string(role, add({.kind = is_known ? FieldKind::kKnownRole : FieldKind::kOtherRole,
                                            .message = index})));

  Value reasoning;
  if (!message.reasoning.empty()) {
    reasoning = whole_text(message.reasoning,
                           {.kind = FieldKind::kReasoning, .message = index, .key = message.reasoning_key});
  }
  const bool as_part = form_->takes_reasoning_as_part && is_given(reasoning);
  const bool has_text = as_part || !message.content.value_or("").empty();
  // Text that is withheld still gets its field, so that it is counted as dropped.
  Value text =
      has_text || message.calls.empty() ? content(message, index, as_part ? reasoning : Value()) : Value();
  if (!message.calls.empty() && (!has_text || (drops_call_content && !form_->takes_text_with_calls)))
    text = no_content(message, index);
  if (is_given(text)) dict.add("content", text);

  for (const JsonNode& member : stored) {
    if (is_interpreted(member)) continue;
    if (must_be_rendered(member)) {
      const Origin origin = add({.kind = FieldKind::kContent,
                                 .need = Field::Need::kSomeBytes,
                                 .message = index,
                                 .key = member.key});
      dict.add(member.key, convert(member, origin), whole);
    } else {
      dict.add(member.key, convert(member, whole), whole);
    }
  }
  if (is_given(reasoning) && !as_part) {
    dict.add("reasoning_content", reasoning);
    dict.add("thinking", reasoning);
    if (message.reasoning_key != message.content_key) dict.add(message.reasoning_key, reasoning);
    if (!form_->other_reasoning_key.empty()) dict.add(form_->other_reasoning_key, reasoning);
  }
  if (!message.calls.empty()) {
    dict.add("tool_calls", map_to_list(heap_, message.calls, [&](const ToolCall& item, std::uint32_t i) {
               return call(item, message, {.message = index, .index = i}, whole);
             }));
  }
  return dict.finish(whole);
}

Value TemplateInput::content(const ChatMessage& message, std::uint32_t index, Value reasoning) {
  const InputForm::Content form = form_->content[InputForm::index_of(message.role)];
  const Field field{.kind = FieldKind::kContent, .message = index, .key = message.content_key};
  const JsonNode* const json = message.json_content;
  if (json != nullptr && json->is_object() && form_->takes_object_as_result)
    return convert_required(*json, field, add(field));
  const std::string_view text = json != nullptr ? json_text(*json) : message.content.value_or("");
  if (is_given(reasoning)) {
    const std::array parts = {part("thinking", reasoning), part("text", whole_text(text, field))};
    return heap_.list(std::span(parts).first(text.empty() ? 1 : 2));
  }
  if (form.takes_parts && !message.parts.empty()) {
    return map_to_list(heap_, message.parts,
                       [&](std::string_view item, auto) { return part("text", whole_text(item, field)); });
  }
  const Value string = whole_text(text, field);
  return form.wraps_text ? heap_.list(std::array{part("text", string)}) : string;
}

Value TemplateInput::no_content(const ChatMessage& message, std::uint32_t index) {
  switch (message.content == "" ? form_->for_empty_content : form_->for_absent_content) {
    case InputForm::NoContent::kAbsent:
      return {};
    case InputForm::NoContent::kNull:
      return Value::none(kScaffoldingOrigin);
    case InputForm::NoContent::kEmpty:
      break;
  }
  return content({.role = message.role}, index, Value());
}

Value TemplateInput::part(std::string_view type, Value text) {
  DictBuilder dict(heap_, 2);
  dict.add("type", Value::string(type), kScaffoldingOrigin);
  dict.add(type, text);
  return dict.finish();
}

Value TemplateInput::call(const ToolCall& call, const ChatMessage& message, Field field, Origin other) {
  const bool was_nested = call.function != call.stored;
  const bool nests =
      form_->calls == InputForm::Shape::kAsGiven ? was_nested : form_->calls == InputForm::Shape::kNested;
  const auto is_outer = [&](const JsonNode& member) {
    return !was_nested && (member.key == "id" || member.key == "type");
  };

  DictBuilder function(heap_, call.function->items.size() + call.stored->items.size() + 1);
  for (const JsonNode& member : call.function->items) {
    if (&member == call.name) {
      field.kind = FieldKind::kCallName;
      function.add("name", whole_text(member.text, field));
    } else if (&member == call.arguments) {
      function.add("arguments", arguments(call, message, field));
    } else if (!member.is_null() && !(nests && is_outer(member))) {
      function.add(member.key, convert(member, other), other);
    }
  }
  if (call.arguments == nullptr) function.add("arguments", arguments(call, message, field));
  if (!nests) {
    if (const JsonNode* id = call.stored->find("id"); id != nullptr && was_nested)
      function.add("id", convert(*id, other));
    return function.finish();
  }

  const Value inner = function.finish();
  DictBuilder outer(heap_, call.stored->items.size() + 2);
  for (const JsonNode& member : call.stored->items) {
    if (member.is_null() || (!was_nested && member.key != "id")) continue;
    outer.add(member.key, member.key == "function" ? inner : convert(member, other), other);
  }
  if (!was_nested || (call.stored->find("type") == nullptr && template_.mentions("type")))
    outer.add("type", Value::string("function"));
  if (!was_nested) outer.add("function", inner);
  return outer.finish();
}

Value TemplateInput::arguments(const ToolCall& call, const ChatMessage& message, Field field) {
  const bool was_text = call.has_arguments() && call.arguments->is_string();
  const bool as_text = form_->arguments == InputForm::Arguments::kAsGiven
                           ? was_text
                           : form_->arguments == InputForm::Arguments::kText;
  if (!call.has_arguments()) return as_text ? Value::string("{}") : heap_.dict({});
  if (as_text) {
    field.kind = FieldKind::kArgumentText;
    return whole_text(was_text ? call.arguments->text : json_text(*call.arguments), field);
  }
  if (call.parsed_arguments == nullptr) {
    throw BadRecord(
        std::format("the arguments of {}[{}] are not a JSON object, which the chat template needs",
                    message.place("tool_calls"), field.index));
  }
  field.kind = FieldKind::kArgument;
  return convert_required(*call.parsed_arguments, field, add(field));
}

Value TemplateInput::tools(const JsonNode& list) {
  return map_to_list(heap_, list.items, [&](const JsonNode& item, std::uint32_t i) { return tool(item, i); });
}

// Templates write a tool's schema in many ways and often in part. A tool counts as written if its name is.
Value TemplateInput::tool(const JsonNode& tool, std::uint32_t index) {
  const Origin required = add({.kind = FieldKind::kTool, .need = Field::Need::kSomeBytes, .index = index});
  const JsonNode* const inner = tool.find("function");
  const JsonNode& function = inner != nullptr ? *inner : tool;
  const JsonNode* const name = function.find("name");
  if (name == nullptr) return convert(tool, required);

  const Origin rest = add({.kind = FieldKind::kTool, .index = index});
  const bool nests = form_->tools == InputForm::Shape::kAsGiven ? inner != nullptr
                                                                : form_->tools == InputForm::Shape::kNested;
  DictBuilder flat(heap_, function.items.size());
  for (const JsonNode& member : function.items) {
    if (nests && inner == nullptr && member.key == "type") continue;
    flat.add(member.key, convert(member, &member == name ? required : rest), rest);
  }
  if (!nests) return flat.finish();
  DictBuilder outer(heap_, tool.items.size() + 2);
  if (inner == nullptr) {
    outer.add("type", Value::string("function"));
    outer.add("function", flat.finish());
  } else {
    for (const JsonNode& member : tool.items)
      outer.add(member.key, &member == inner ? flat.finish() : convert(member, rest), rest);
  }
  return outer.finish();
}

Value TemplateInput::documents(const JsonNode& list) {
  return map_to_list(heap_, list.items, [&](const JsonNode& item, std::uint32_t i) {
    return convert(item, add({.kind = FieldKind::kDocument, .need = Field::Need::kSomeBytes, .index = i}));
  });
}

}  // namespace dcp
