#include "chat/template/builtins/formatting.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <format>
#include <optional>
#include <string>

#include "chat/template/builtins/operators.h"
#include "chat/template/builtins/printing.h"
#include "chat/template/builtins/strings.h"

namespace dcp::jinja {
namespace {

struct Conversion {
  bool is_left_aligned = false;
  bool pads_with_zeros = false;
  uint8_t width = 0;
  std::optional<uint8_t> precision;
  char type = '\0';
};

// Reads what follows a percent sign. A width or a precision above 255 leaves a digit as the type.
Conversion read_conversion(std::string_view text, size_t& at) {
  const auto read_number = [&](uint8_t& number) {
    const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), number);
    if (error == std::errc()) at = end - text.data();
  };
  Conversion conversion;
  for (; at < text.size() && (text[at] == '-' || text[at] == '0'); ++at) {
    (text[at] == '-' ? conversion.is_left_aligned : conversion.pads_with_zeros) = true;
  }
  read_number(conversion.width);
  if (text.substr(at).starts_with('.')) {
    ++at;
    read_number(conversion.precision.emplace(0));
  }
  if (at == text.size()) throw_failed("the format ends inside a conversion");
  conversion.type = text[at++];
  return conversion;
}

void write_conversion(Context& context, TextBuilder& out, const Conversion& conversion, Value value) {
  TextBuilder field(context.heap);
  const bool is_number = conversion.type == 'd' || conversion.type == 'f';
  const size_t zero_width = conversion.pads_with_zeros && !conversion.is_left_aligned ? conversion.width : 0;
  if (conversion.type == 'f' && std::isfinite(to_double(value))) {
    field.write(std::format("{:0{}.{}f}", to_double(value), zero_width, conversion.precision.value_or(6)));
  } else if (conversion.type == 'd' && !conversion.precision && value.is_integral()) {
    field.write(std::format("{:0{}}", value.as_integer(), zero_width));
  } else if (conversion.type == 's' && !conversion.precision) {
    write_text(context, field, value);
  } else if (conversion.type == 'r' && !conversion.precision) {
    write_repr(context, field, value);
  } else {
    throw_unsupported(std::format("this conversion with '%' of a value of type {}", type_name(value)));
  }
  if (is_number) field.end_span(value.origin(), Form::kChanged);
  const size_t length = count_characters(context, field.text());
  const std::string padding(conversion.width > length ? conversion.width - length : 0, ' ');
  if (!conversion.is_left_aligned) out.append(padding);
  out.append(field.finish());
  if (conversion.is_left_aligned) out.append(padding);
}

void check_pattern(Context& context, Value pattern) {
  if (pattern.is(Kind::kMarkup)) throw_unsupported("formatting a string that is marked as safe");
  context.spend(pattern.size());
}

}  // namespace

Value indentation(Context& context, Value width) {
  if (!width.is(Kind::kString) && !width.is_integral()) {
    throw_unsupported(std::format("indenting by a value of type {}", type_name(width)));
  }
  return width.is_text() ? width : calculate(context, Arithmetic::kMultiply, Value::string(" "), width);
}

Value format_with_percent(Context& context, Value pattern, Value values) {
  check_pattern(context, pattern);
  const std::string_view text = pattern.text();
  std::span<const Value> rest = values.is(Kind::kTuple) ? values.items() : std::span(&values, 1);
  TextBuilder out(context.heap);
  for (size_t at = 0; at < text.size();) {
    const size_t percent = std::min(text.find('%', at), text.size());
    const bool is_doubled = text.substr(percent).starts_with("%%");
    out.append(substring(context.heap, pattern, at, percent - at + (is_doubled ? 1 : 0)));
    at = percent + (is_doubled ? 2 : 1);
    if (is_doubled || percent == text.size()) continue;
    const Conversion conversion = read_conversion(text, at);
    if (rest.empty()) throw_failed("the format has more conversions than values");
    write_conversion(context, out, conversion, rest.front());
    rest = rest.subspan(1);
  }
  if (!rest.empty()) throw_unsupported("a format with more values than conversions");
  return out.finish();
}

Value format_with_braces(Context& context, Value pattern, const Arguments& arguments) {
  check_pattern(context, pattern);
  const std::string_view text = pattern.text();
  size_t automatic_fields = 0;
  bool has_numbered_fields = false;
  const auto field_value = [&](std::string_view name) {
    const auto keyword = std::ranges::find(arguments.keywords, name, &Value::text);
    context.spend(arguments.keywords.size());
    const bool is_plain_name = name.find_first_of("!:.[{") == std::string_view::npos &&
                               name.find_first_not_of("0123456789") != std::string_view::npos;
    if (is_plain_name && keyword != arguments.keywords.end())
      return arguments.keyword_value(keyword - arguments.keywords.begin());
    size_t index = name.empty() ? automatic_fields++ : SIZE_MAX;
    if (std::from_chars(name.data(), name.data() + name.size(), index).ptr != name.data() + name.size()) {
      throw_unsupported(std::format("the format field '{{{}}}'", name));
    }
    has_numbered_fields |= !name.empty();
    if (has_numbered_fields && automatic_fields > 0)
      throw_failed("the format mixes '{}' with numbered fields");
    if (index >= arguments.positional().size()) throw_failed("the format has more fields than values");
    return arguments.values[index];
  };
  TextBuilder out(context.heap);
  for (size_t at = 0; at < text.size();) {
    const size_t brace = std::min(text.find_first_of("{}", at), text.size());
    const bool is_doubled = brace + 1 < text.size() && text[brace + 1] == text[brace];
    out.append(substring(context.heap, pattern, at, brace - at + (is_doubled ? 1 : 0)));
    at = brace + 2;
    if (is_doubled || brace == text.size()) continue;
    const size_t closing = text.find('}', brace);
    if (closing == brace || closing == std::string_view::npos) throw_failed("the format has a single brace");
    write_text(context, out, field_value(text.substr(brace + 1, closing - brace - 1)));
    at = closing + 1;
  }
  return out.finish();
}

}  // namespace dcp::jinja
