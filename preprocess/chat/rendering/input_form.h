// The form in which one template wants its input. Templates disagree on nearly every point here, and most of
// them drop or garble the other form without an error. TemplateProbe finds out what a template wants.
#pragma once

#include <array>
#include <string_view>

namespace dcp {

struct InputForm {
  struct Content {
    bool wraps_text = false;   // A string must be given as a list with one text part.
    bool takes_parts = false;  // A list of text parts can be given as it is. Otherwise the parts are joined.
  };
  // A tool or a call is flat, as {"name": ...} is, or nested, as {"type": "function", "function": {...}} is.
  enum class Shape { kAsGiven, kNested, kFlat };
  enum class Arguments { kAsGiven, kObject, kText };
  // How a message says that it has tool calls and no text.
  enum class NoContent { kAbsent, kEmpty, kNull };

  enum RoleIndex { kUser, kAssistant, kSystem, kTool };
  static RoleIndex index_of(std::string_view role) {
    if (role == "assistant") return kAssistant;
    if (role == "tool") return kTool;
    return role == "system" || role == "developer" ? kSystem : kUser;
  }

  std::array<Content, 4> content;
  Shape tools = Shape::kAsGiven;
  Shape calls = Shape::kAsGiven;
  Arguments arguments = Arguments::kObject;
  NoContent for_absent_content = NoContent::kEmpty;
  NoContent for_empty_content = NoContent::kEmpty;
  bool takes_text_with_calls = true;
  bool takes_object_as_result = false;  // Otherwise a tool's result is given as JSON text.

  bool shows_reasoning = false;
  // Reasoning is always given as "reasoning_content" and as "thinking", as transformers does. A template may
  // read another key, or a part of the content.
  std::string_view other_reasoning_key;
  bool takes_reasoning_as_part = false;

  // These messages are written as if the assistant had sent them, so their role is lost.
  bool confuses_first_system = false;
  bool confuses_later_system = false;
  bool confuses_tool = false;
};

}  // namespace dcp
