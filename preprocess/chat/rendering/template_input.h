// Builds the values that a template sees. Each piece of the record gets an origin of its own, which the
// engine carries to the output. The loss mask and the check that nothing is lost are both worked out from
// these origins.
//
// Thread safety: it belongs to one thread at a time.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "chat/records/conversation.h"
#include "chat/rendering/input_form.h"
#include "chat/template/template.h"

namespace dcp {

// What one origin stands for.
struct Field {
  enum class Kind : std::uint8_t {
    kTemplate,   // The template's own text, and the variables of the job.
    kKnownRole,  // A template may build a control token from such a role, as "<|" + role + "|>" does.
    kOtherRole,
    kMessage,      // The message as a whole.
    kOther,        // Keys that need not be written, such as "id", and the variables of the record.
    kScaffolding,  // What dcp has put around the text, such as "type" in a part. It must not be written.
    // The kinds below are what a turn says.
    kContent,
    kReasoning,
    kCallName,
    kArgument,
    kArgumentText,  // All the arguments of a call, as JSON text.
    kTool,
    kDocument,
  };
  enum class Need : std::uint8_t { kNothing, kSomeBytes, kAllText };
  static constexpr std::uint32_t kNoMessage = UINT32_MAX;

  Kind kind = Kind::kTemplate;
  Need need = Need::kNothing;
  std::uint32_t message = kNoMessage;
  std::uint32_t index = 0;  // Of the call, the tool or the document.
  std::string_view key = {};
  std::string_view text = {};  // It is set for kAllText.

  // Whether a control token that is spelt by these bytes counts as one.
  bool is_markup() const { return kind == Kind::kTemplate || kind == Kind::kKnownRole; }
  bool is_substance() const { return kind >= Kind::kContent; }
};

class TemplateInput {
 public:
  explicit TemplateInput(const jinja::Template& parsed) : template_(parsed) {}

  // Forgets the earlier values. The form must last until the next call.
  void start(const InputForm& form);

  // With `drops_call_content`, the text beside tool calls is withheld from a template that fails on it. These
  // throw BadRecord.
  jinja::Value messages(Conversation conversation, bool drops_call_content);
  jinja::Value tools(const JsonNode& list);
  jinja::Value documents(const JsonNode& list);
  // The strings of a variable that is not trusted can never become control tokens.
  jinja::Value variable(const JsonNode& value, bool is_trusted);
  std::string_view json_text(const JsonNode& value);

  // The origin is the index.
  std::span<const Field> fields() const { return fields_; }

 private:
  class DictBuilder;

  jinja::Origin add(const Field& field);
  jinja::Value whole_text(std::string_view text, Field field);
  jinja::Value convert(const JsonNode& value, jinja::Origin origin);
  jinja::Value convert_required(const JsonNode& value, const Field& field, jinja::Origin rest);
  jinja::Value message(const ChatMessage& message, std::uint32_t index, bool drops_call_content);
  jinja::Value content(const ChatMessage& message, std::uint32_t index, jinja::Value reasoning);
  jinja::Value no_content(const ChatMessage& message, std::uint32_t index);
  jinja::Value part(std::string_view type, jinja::Value text);
  jinja::Value call(const ToolCall& call, const ChatMessage& message, Field field, jinja::Origin other);
  jinja::Value arguments(const ToolCall& call, const ChatMessage& message, Field field);
  jinja::Value tool(const JsonNode& tool, std::uint32_t index);

  const jinja::Template& template_;
  const InputForm* form_ = nullptr;
  jinja::Heap heap_;
  std::vector<Field> fields_;
};

}  // namespace dcp
