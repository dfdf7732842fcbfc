// Values as text: Python's str() and repr(). The text keeps the origins of the values.
#pragma once

#include <algorithm>
#include <string_view>

#include "chat/template/builtins/context.h"
#include "chat/template/text.h"

namespace dcp::jinja {

// Python's str(). An undefined value is empty.
void write_text(Context& context, TextBuilder& out, Value value);
// Returns a string or Markup as it is.
Value to_text(Context& context, Value value);

void write_repr(Context& context, TextBuilder& out, Value value);

// The rest of this file is shared with json.cpp.

// Writes None, a boolean or a number, and returns false for anything else.
bool write_scalar(TextBuilder& out, Value value, bool is_json);
// Writes a backslash, the letter and that many hexadecimal digits of the code.
void write_escape(TextBuilder& out, char letter, uint32_t code, int digits);
// Writes the two-character escape of a character that is in `specials`, whose letters are in `letters`.
bool write_short_escape(TextBuilder& out, char32_t code, std::string_view specials, std::string_view letters);

// Writes a string in quotes. The quotes belong to the first and the last of its runs.
template <typename Escape>
void write_quoted(TextBuilder& out, Value string, char quote, Form quoted_form, Escape escape) {
  out.write(quote);
  size_t left = string.size();
  if (left == 0) {
    out.write(quote);
    return out.end_span(string.origin(), quoted_form);
  }
  for_each_run(string, [&](std::string_view bytes, Origin origin, Form form, std::string_view source) {
    escape(bytes);
    left -= bytes.size();
    if (left == 0) out.write(quote);
    out.end_span(origin, std::max(form, quoted_form), source);
  });
}

}  // namespace dcp::jinja
