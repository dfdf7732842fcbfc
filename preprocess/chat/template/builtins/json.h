// transformers' `tojson` filter, which is Python's json.dumps(). The text keeps the origins of the values.
#pragma once

#include <optional>
#include <string_view>

#include "chat/template/builtins/context.h"
#include "chat/template/text.h"

namespace dcp::jinja {

struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<std::string_view> indent;
  std::string_view item_separator = ", ";
  std::string_view key_separator = ": ";
};

// Reads the arguments of `tojson`.
JsonStyle json_style(Context& context, const Arguments& arguments);

void write_json(Context& context, TextBuilder& out, Value value, const JsonStyle& style);

Value filter_tojson(Context& context, Value self, const Arguments& arguments);

}  // namespace dcp::jinja
