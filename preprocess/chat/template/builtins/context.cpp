#include "chat/template/builtins/context.h"

#include <algorithm>
#include <format>

namespace dcp::jinja {

void Arguments::bind(std::span<const std::string_view> names, size_t required, std::span<Value> bound) const {
  const auto given = positional();
  if (given.size() > names.size()) {
    throw_failed(std::format("expected at most {} arguments but got {}", names.size(), given.size()));
  }
  for (size_t i = 0; i < names.size(); ++i) bound[i] = i < given.size() ? given[i] : Value::absent();
  for (size_t i = 0; i < keywords.size(); ++i) {
    const size_t at = std::ranges::find(names, keywords[i].text()) - names.begin();
    if (at == names.size() || at < given.size() || names[at].empty()) {
      throw_failed(std::format("unexpected argument '{}'", keywords[i].text()));
    }
    bound[at] = keyword_value(i);
  }
  for (size_t i = 0; i < required; ++i) {
    if (!bound[i].is_given()) throw_failed(std::format("expected at least {} arguments", required));
  }
}

void throw_wrong_type(std::string_view action, Value value) {
  if (value.is(Kind::kUndefined) && value.size() > 0) {
    throw_failed(std::format("cannot {} '{}', which is undefined", action, value.text()));
  }
  // Python allows more with these than the engine does.
  if (value.is(Kind::kBigInteger)) throw_unsupported("computing with an integer that does not fit 64 bits");
  if (value.is(Kind::kLoop)) throw_unsupported("using 'loop' as a sequence");
  throw_failed(std::format("cannot {} a value of type {}", action, type_name(value)));
}

std::string_view text_argument(Value value) {
  if (!value.is_text()) throw_wrong_type("make a string argument of", value);
  return value.text();
}

int64_t integer_argument(Value value) {
  if (!value.is_integral()) throw_wrong_type("make an integer argument of", value);
  return value.as_integer();
}

}  // namespace dcp::jinja
