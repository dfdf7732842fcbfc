// The global functions of transformers' environment.

#include <array>
#include <ctime>
#include <format>
#include <string>
#include <utility>

#include "chat/template/builtins/access.h"
#include "chat/template/builtins/printing.h"
#include "chat/template/builtins/registry.h"

namespace dcp::jinja {
namespace {

Value global_range(Context& context, Value, const Arguments& arguments) {
  constexpr int64_t kMaxLength = 100'000;  // Jinja2's sandbox has this limit.
  constexpr int64_t kMaxBound = int64_t{1} << 61;
  const auto [first, second, third] = arguments.bind({"", "", ""}, 1);
  const int64_t start = second.is_given() ? integer_argument(first) : 0;
  const int64_t stop = integer_argument(second.is_given() ? second : first);
  const int64_t step = third.is_given() ? integer_argument(third) : 1;
  if (step == 0) throw_failed("a range's step cannot be zero");
  for (const int64_t bound : {start, stop, step}) {
    if (bound < -kMaxBound || bound > kMaxBound) throw_unsupported("a range with a bound above 2**61");
  }
  const int64_t distance = step < 0 ? start - stop : stop - start;
  const int64_t length = distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0;
  if (length > kMaxLength) throw_limit("the range", kMaxLength, "items");
  return Value::object(Kind::kRange, context.heap.make(Progression{start, step}), length);
}

// Calls add(key, value) for each member that Python's dict() makes of these arguments.
template <typename Add>
void for_each_member(Context& context, const Arguments& arguments, Add add) {
  const Value source = Arguments{arguments.positional(), {}}.bind({""})[0];
  if (source.is(Kind::kUndefined)) throw_wrong_type("make a dict of", source);
  if (source.is(Kind::kDict)) {
    for (const auto& [key, value] : source.members()) add(key, value);
  } else if (source.is_given()) {
    for (const Value item : items_of(context, source)) {
      const auto pair = items_of(context, item);
      if (pair.size() != 2) throw_failed("a dict can only be made of pairs");
      add(pair[0], pair[1]);
    }
  }
  for (size_t i = 0; i < arguments.keywords.size(); ++i) {
    add(arguments.keywords[i], arguments.keyword_value(i));
  }
}

Value global_dict(Context& context, Value, const Arguments& arguments) {
  if (std::ranges::contains(arguments.keywords, "self", &Value::text))
    throw_failed("unexpected argument 'self'");
  HeapVector<Member> members;
  for_each_member(context, arguments, [&](Value key, Value value) {
    context.spend_on_bytes(key.size());
    members.push_back(context.heap, {key, value});
  });
  return context.heap.dict(members.span());
}

Value global_namespace(Context& context, Value, const Arguments& arguments) {
  Namespace* attributes = context.heap.make(Namespace());
  for_each_member(context, arguments, [&](Value key, Value value) {
    if (!key.is_text() || key.size() > 255)
      throw_unsupported("a namespace's attribute that is not a short string");
    attributes->set(context, key.text(), value);
  });
  return Value::object(Kind::kNamespace, attributes);
}

// A joiner returns an empty string when it is first called, and its separator after that.
Value call_joiner(Context&, Value self, const Arguments& arguments) {
  arguments.expect_none();
  return std::exchange(*self.as<Value>(), self.items()[1]);
}

Value global_joiner(Context& context, Value, const Arguments& arguments) {
  static constexpr Method kCall = {"joiner", 0, call_joiner};
  const auto [separator] = arguments.bind({"sep"});
  const Value state = context.heap.list(
      std::array{Value::string(""), separator.is_given() ? separator : Value::string(", ")});
  return Value::object(Kind::kMethod, context.heap.make(BoundMethod{&kCall, state}));
}

Value global_raise_exception(Context& context, Value, const Arguments& arguments) {
  throw TemplateError(TemplateError::Cause::kRaised, 0,
                      to_text(context, arguments.bind({"message"}, 1)[0]).text());
}

Value global_strftime_now(Context& context, Value, const Arguments& arguments) {
  const auto [pattern] = arguments.bind({"format"}, 1);
  std::string_view rest = text_argument(pattern);
  if (rest.contains('\0')) throw_unsupported("a NUL in the format of a time");
  context.spend(size_t{8} * rest.size());
  TextBuilder out(context.heap);
  for (size_t percent = rest.find('%'); percent != std::string_view::npos; percent = rest.find('%')) {
    const std::string directive(rest.substr(percent, rest.substr(percent).starts_with("%-") ? 3 : 2));
    out.append(substring(context.heap, pattern, pattern.size() - rest.size(), percent));
    rest.remove_prefix(percent + directive.size());
    if (directive == "%z" || directive == "%Z") continue;  // Python's datetime.now() has no time zone.
    if (directive.size() == 1 ||
        !std::string_view("aAbBcCdDeFGhHIjklmMnpPrRStTuUVwWxXyY%").contains(directive.back())) {
      throw_unsupported(std::format("the time format {:?}", directive));
    }
    std::array<char, 128> text;
    out.append(std::string_view(text.data(),
                                std::strftime(text.data(), text.size(), directive.c_str(), &context.time)));
  }
  out.append(substring(context.heap, pattern, pattern.size() - rest.size(), rest.size()));
  return out.finish();
}

constexpr NamedBuiltin kGlobals[] = {
    {"dict", global_dict},
    {"joiner", global_joiner},
    {"namespace", global_namespace},
    {"raise_exception", global_raise_exception},
    {"range", global_range},
    {"strftime_now", global_strftime_now},
    {"cycler"},

    {"lipsum"},
};

}  // namespace

const NamedBuiltin* find_global(std::string_view name) { return find_by_name<NamedBuiltin>(kGlobals, name); }

}  // namespace dcp::jinja
