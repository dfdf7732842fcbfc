// Values as text: Python's str(), repr() and json.dumps(). The text keeps the origins of the values.
#pragma once

#include <optional>
#include <string_view>

#include "chat/template/builtins/context.h"
#include "chat/template/text.h"

namespace dcp::jinja {

// Python's str(). An undefined value is empty.
void write_text(Context& context, TextBuilder& out, Value value);
// Returns a string or Markup as it is.
Value to_text(Context& context, Value value);

void write_repr(Context& context, TextBuilder& out, Value value);

struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<std::string_view> indent;
  std::string_view item_separator = ", ";
  std::string_view key_separator = ": ";
};

void write_json(Context& context, TextBuilder& out, Value value, const JsonStyle& style);

}  // namespace dcp::jinja
