#include "chat/template/builtins/printing.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <format>

#include "chat/template/builtins/operators.h"
#include "chat/template/unicode/characters.h"
#include "dcp/internal/float_text.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp::jinja {

bool write_scalar(TextBuilder& out, Value value, bool is_json) {
  switch (value.kind()) {
    case Kind::kNone:
      out.write(is_json ? "null" : "None");
      return true;
    case Kind::kBool:
      out.write(is_true(value) ? (is_json ? "true" : "True") : (is_json ? "false" : "False"));
      return true;
    case Kind::kInteger: {
      std::array<char, 20> digits;
      out.write({digits.data(),
                 std::to_chars(digits.data(), digits.data() + digits.size(), value.as_integer()).ptr});
      return true;
    }
    case Kind::kFloat: {
      const double number = value.as_real();
      if (is_json || std::isfinite(number)) {
        out.write(json_float_text(number));
      } else {
        out.write(std::isnan(number) ? "nan" : number < 0 ? "-inf" : "inf");
      }
      return true;
    }
    case Kind::kBigInteger:
      out.write(value.text());
      return true;
    default:
      return false;
  }
}

void write_escape(TextBuilder& out, char letter, uint32_t code, int digits) {
  out.write('\\');
  out.write(letter);
  while (digits-- > 0) out.write("0123456789abcdef"[(code >> (4 * digits)) & 15]);
}

bool write_short_escape(TextBuilder& out, char32_t code, std::string_view specials,
                        std::string_view letters) {
  const size_t at = code < 0x80 ? specials.find(static_cast<char>(code)) : std::string_view::npos;
  if (at != std::string_view::npos) write_escape(out, letters[at], 0, 0);
  return at != std::string_view::npos;
}

namespace {

void write_string_repr(TextBuilder& out, Value string) {
  const char quote = string.text().contains('\'') && !string.text().contains('"') ? '"' : '\'';
  write_quoted(out, string, quote, Form::kRepr, [&](std::string_view bytes) {
    utf8::for_each(bytes, [&](char32_t code, std::string_view character) {
      if (character[0] == quote) out.write('\\');
      if (write_short_escape(out, code, "\\\n\r\t", "\\nrt")) return;
      if ((code >= ' ' && code < 0x7F) || has_property(code, Property::kPrintable))
        return out.write(character);
      if (code < 0x100) return write_escape(out, 'x', code, 2);
      code < 0x10000 ? write_escape(out, 'u', code, 4) : write_escape(out, 'U', code, 8);
    });
  });
}

}  // namespace

void write_text(Context& context, TextBuilder& out, Value value) {
  if (value.is_text()) {
    out.append(value);
  } else if (write_scalar(out, value, false)) {
    out.end_span(value.origin(), Form::kVerbatim);
  } else if (!value.is(Kind::kUndefined)) {
    write_repr(context, out, value);
  }
}

Value to_text(Context& context, Value value) {
  if (value.is_text()) return value;
  TextBuilder text(context.heap, 24, 1);
  write_text(context, text, value);
  return text.finish();
}

void write_repr(Context& context, TextBuilder& out, Value value) {
  const Context::Descent descent(context);
  const auto punctuate = [&](std::string_view text) {
    out.write(text);
    out.end_span(value.origin(), Form::kRepr);
  };
  if (value.is(Kind::kString)) {
    write_string_repr(out, value);
  } else if (value.is(Kind::kMarkup) || value.is_view()) {
    punctuate(std::format("{}(", type_name(value)));
    write_repr(context, out, value.with_kind(value.is_view() ? Kind::kList : Kind::kString));
    punctuate(")");
  } else if (value.is_list_or_tuple()) {
    punctuate(value.is(Kind::kList) ? "[" : "(");
    for (const Value& item : value.items()) {
      if (&item != value.items().data()) punctuate(", ");
      write_repr(context, out, item);
    }
    punctuate(value.is(Kind::kList) ? "]" : value.size() == 1 ? ",)" : ")");
  } else if (value.is(Kind::kDict)) {
    punctuate("{");
    for (const Member& member : value.members()) {
      if (&member != value.members().data()) punctuate(", ");
      write_repr(context, out, member.key);
      punctuate(": ");
      write_repr(context, out, member.value);
    }
    punctuate("}");
  } else if (value.is(Kind::kUndefined)) {
    punctuate("Undefined");
  } else if (write_scalar(out, value, false)) {
    out.end_span(value.origin(), Form::kRepr);
  } else {
    // Python prints most of these with their address.
    throw_unsupported(std::format("printing a value of type {}", type_name(value)));
  }
}

}  // namespace dcp::jinja
