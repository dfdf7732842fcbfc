// Jinja's filters on strings and numbers.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <format>
#include <optional>
#include <string>

#include "chat/template/builtins/access.h"
#include "chat/template/builtins/formatting.h"
#include "chat/template/builtins/json.h"
#include "chat/template/builtins/operators.h"
#include "chat/template/builtins/printing.h"
#include "chat/template/builtins/registry.h"
#include "chat/template/builtins/strings.h"
#include "chat/template/unicode/characters.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp::jinja {
namespace {

Value filter_default(Context&, Value self, const Arguments& arguments) {
  const auto [otherwise, replaces_false] = arguments.bind({"default_value", "boolean"});
  if (!self.is(Kind::kUndefined) && (!is_set(replaces_false) || is_true(self))) return self;
  return otherwise.is_given() ? otherwise : Value::string("");
}

Value filter_string(Context& context, Value self, const Arguments& arguments) {
  arguments.expect_none();
  return to_text(context, self);
}

Value filter_safe(Context& context, Value self, const Arguments& arguments) {
  return filter_string(context, self, arguments).with_kind(Kind::kMarkup);
}

Value filter_escape(Context& context, Value self, const Arguments& arguments) {
  return escape_html(context, filter_string(context, self, arguments));
}

Value filter_forceescape(Context& context, Value self, const Arguments& arguments) {
  return escape_html(context, filter_string(context, self, arguments).with_kind(Kind::kString));
}

template <Casing kCasing>
Value filter_change_case(Context& context, Value self, const Arguments& arguments) {
  return change_case(context, filter_string(context, self, arguments), kCasing);
}

// This filter finds the starts of words by another rule than Python's title().
Value filter_title(Context& context, Value self, const Arguments& arguments) {
  const Value string = filter_string(context, self, arguments);
  const std::string_view text = string.text();
  const auto separates = [](char32_t code) {
    return is_space(code) || std::u32string_view(U"-({[<").contains(code);
  };
  TextBuilder out(context.heap, text.size());
  for (size_t at = 0; at < text.size();) {
    const utf8::Char first = utf8::decode(&text[at]);
    const size_t tail = at + first.size;
    size_t end = tail;
    while (end < text.size() && separates(utf8::decode(&text[end]).code) == separates(first.code)) {
      end += utf8::decode(&text[end]).size;
    }
    out.append(change_case(context, substring(context.heap, string, at, first.size), Casing::kUpper));
    out.append(change_case(context, substring(context.heap, string, tail, end - tail), Casing::kLower));
    at = end;
  }
  return out.finish();
}

Value filter_trim(Context& context, Value self, const Arguments& arguments) {
  return strip(context, to_text(context, self), arguments.bind({"chars"})[0], Side::kBoth);
}

Value filter_replace(Context& context, Value self, const Arguments& arguments) {
  const auto [old_text, new_text, count] = arguments.bind({"old", "new", "count"}, 2);
  return replace(context, to_text(context, self), to_text(context, old_text), to_text(context, new_text),
                 is_none_or_absent(count) ? -1 : integer_argument(count));
}

Value filter_format(Context& context, Value self, const Arguments& arguments) {
  if (!arguments.keywords.empty()) throw_unsupported("the filter 'format' with named values");
  return format_with_percent(context, to_text(context, self), sequence_of(arguments.values, Kind::kTuple));
}

Value filter_indent(Context& context, Value self, const Arguments& arguments) {
  const auto [width, indents_first, indents_blank] = arguments.bind({"width", "first", "blank"});
  if (!self.is_text()) throw_wrong_type("indent", self);
  const Value prefix = indentation(context, width.is_given() ? width : Value::integer(4));
  const auto lines =
      split_lines(context, concatenate(context.heap, self, Value::string("\n")), false).items();
  TextBuilder out(context.heap, self.size());
  for (const Value& line : lines) {
    const bool is_first = &line == lines.data();
    if (!is_first) out.append("\n");
    if (is_first ? is_set(indents_first) : line.size() > 0 || is_set(indents_blank)) out.append(prefix);
    out.append(line);
  }
  return out.finish().with_kind(self.kind());
}

Value filter_truncate(Context& context, Value self, const Arguments& arguments) {
  const auto [length, cuts_words, end, leeway] = arguments.bind({"length", "killwords", "end", "leeway"});
  const Value ending = end.is_given() ? end : Value::string("...");
  if (length.is(Kind::kFloat)) throw_unsupported("truncating to a length that is a float");
  const int64_t wanted = length.is_given() ? integer_argument(length) : 255;
  const int64_t allowed = is_none_or_absent(leeway) ? 5 : integer_argument(leeway);
  if (!ending.is_text()) throw_unsupported("truncating with an end that is not a string");
  const auto ending_length = static_cast<int64_t>(length_of(context, ending));
  if (wanted < ending_length || allowed < 0)
    throw_failed("the length or the leeway of 'truncate' is too small");
  if (length_of(context, self) <= static_cast<uint64_t>(wanted) + allowed) return self;
  if (!self.is_text()) throw_unsupported(std::format("truncating a value of type {}", type_name(self)));
  Value kept = substring(context.heap, self, 0, byte_offset(context, self.text(), wanted - ending_length));
  if (!is_set(cuts_words)) kept = split(context, kept, Value::string(" "), 1, Side::kRight).items()[0];
  return add(context, kept, ending);
}

// Reads a number as Python's int() or float() does, and returns nothing if the text is not one.
template <typename Number>
std::optional<Number> parse_number(Context& context, std::string_view text) {
  context.spend(text.size());
  utf8::for_each(text, [](char32_t code, std::string_view) {
    if ((code >= 0x80 && has_property(code, Property::kDecimal)) || (code >= 0x1C && code < ' ')) {
      throw_unsupported("reading a number that has digits or separators outside plain ASCII");
    }
  });
  text = without_trailing_space(without_leading_space(text));
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const auto is_digit_at = [&](size_t at) { return at < text.size() && text[at] >= '0' && text[at] <= '9'; };
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '_' || !is_digit_at(at - 1) || !is_digit_at(at + 1)) plain += text[at];
  }
  Number number{};
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), number);
  // Python does not read the form "nan(1)".
  if (end != plain.data() + plain.size() || error == std::errc::invalid_argument || plain.ends_with(')')) {
    return std::nullopt;
  }
  if (error != std::errc()) throw_unsupported("reading a number that does not fit 64 bits");
  return number;
}

std::optional<double> as_float(Context& context, Value value) {
  if (value.is_text()) return parse_number<double>(context, value.text());
  if (value.is_number() || value.is(Kind::kUndefined)) return to_double(value);
  return std::nullopt;
}

Value filter_float(Context& context, Value self, const Arguments& arguments) {
  const auto [otherwise] = arguments.bind({"default"});
  if (const auto number = as_float(context, self)) return Value::real(*number, self.origin());
  return otherwise.is_given() ? otherwise : Value::real(0);
}

Value filter_int(Context& context, Value self, const Arguments& arguments) {
  const auto [otherwise, base] = arguments.bind({"default", "base"});
  if (base.is_given() && integer_argument(base) != 10) throw_unsupported("the filter 'int' with a base");
  if (self.is(Kind::kBigInteger)) return self;
  if (self.is_integral()) return Value::integer(self.as_integer(), self.origin());
  if (const auto whole = self.is_text() ? parse_number<int64_t>(context, self.text()) : std::nullopt) {
    return Value::integer(*whole, self.origin());
  }
  const auto number = as_float(context, self);
  if (!number || std::isnan(*number) || (self.is_text() && std::isinf(*number))) {
    return otherwise.is_given() ? otherwise : Value::integer(0);
  }
  if (std::abs(*number) >= 0x1p63) throw_unsupported("an integer result that does not fit 64 bits");
  return Value::integer(static_cast<int64_t>(*number), self.origin());
}

Value filter_abs(Context&, Value self, const Arguments& arguments) {
  arguments.expect_none();
  if (!self.is_integral()) return Value::real(std::abs(to_double(self)), self.origin());
  return self.as_integer() < 0 ? negate(self) : Value::integer(self.as_integer(), self.origin());
}

Value filter_round(Context& context, Value self, const Arguments& arguments) {
  const auto [precision, method] = arguments.bind({"precision", "method"});
  if (precision.is(Kind::kNone)) throw_unsupported("rounding with a precision of None");
  const int64_t digits = precision.is_given() ? integer_argument(precision) : 0;
  const std::string_view way = method.is_given() ? text_argument(method) : "common";
  if (way != "common" && way != "ceil" && way != "floor") throw_failed("'round' has no such method");
  const double number = to_double(self);
  if (digits < 0 || digits > 15) throw_unsupported("rounding to fewer than 0 or more than 15 digits");
  if (way == "common") {
    if (self.is_integral()) return Value::integer(self.as_integer(), self.origin());
    return Value::real(
        parse_number<double>(context, std::format("{:.{}f}", number, digits)).value_or(number));
  }
  const double scale = std::pow(10.0, static_cast<double>(digits));
  if (!(std::abs(number * scale) < 0x1p53)) throw_unsupported("rounding a number above 2**53");
  // Python rounds to an integer first, so the result is never a negative zero.
  return Value::real((way == "ceil" ? std::ceil(number * scale) : std::floor(number * scale)) / scale + 0.0);
}

constexpr NamedBuiltin kFilters[] = {
    {"abs", filter_abs},
    {"capitalize", filter_change_case<Casing::kCapitalized>},
    {"d", filter_default},
    {"default", filter_default},
    {"e", filter_escape},
    {"escape", filter_escape},
    {"float", filter_float},
    {"forceescape", filter_forceescape},
    {"format", filter_format},
    {"indent", filter_indent},
    {"int", filter_int},
    {"lower", filter_change_case<Casing::kLower>},
    {"replace", filter_replace},
    {"round", filter_round},
    {"safe", filter_safe},
    {"string", filter_string},
    {"title", filter_title},
    {"tojson", filter_tojson},
    {"trim", filter_trim},
    {"truncate", filter_truncate},
    {"upper", filter_change_case<Casing::kUpper>},
    {"attr"},
    {"batch"},
    {"center"},
    {"filesizeformat"},
    {"groupby"},
    {"pprint"},
    {"random"},
    {"slice"},
    {"striptags"},
    {"urlencode"},
    {"urlize"},
    {"wordcount"},
    {"wordwrap"},
    {"xmlattr"},
};

}  // namespace

const NamedBuiltin* find_filter(std::string_view name) {
  const NamedBuiltin* filter = find_by_name<NamedBuiltin>(kFilters, name);
  return filter != nullptr ? filter : find_by_name(sequence_filters(), name);
}

}  // namespace dcp::jinja
