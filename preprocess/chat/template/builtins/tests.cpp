// Jinja's tests, which follow `is`.

#include <format>

#include "chat/template/builtins/access.h"
#include "chat/template/builtins/operators.h"
#include "chat/template/builtins/printing.h"
#include "chat/template/builtins/registry.h"
#include "chat/template/builtins/strings.h"

namespace dcp::jinja {
namespace {

template <auto kHolds>
Value test_that(Context&, Value self, const Arguments& arguments) {
  arguments.expect_none();
  return Value::boolean(kHolds(self));
}

template <Kind... kKinds>
bool is_any_of(Value value) {
  return (value.is(kKinds) || ...);
}

bool is_defined(Value value) { return !value.is(Kind::kUndefined); }

template <bool kWanted>
bool is_boolean(Value value) {
  return value.is(Kind::kBool) && is_true(value) == kWanted;
}

bool is_any_number(Value value) { return value.is_number(); }

bool is_iterable_or_loop(Value value) { return is_iterable(value) || value.is(Kind::kLoop); }

bool has_remainder(Context& context, Value number, Value divisor, int remainder) {
  return equals(context, calculate(context, Arithmetic::kModulo, number, divisor), Value::integer(remainder));
}

template <int kRemainder>
Value test_parity(Context& context, Value self, const Arguments& arguments) {
  arguments.expect_none();
  return Value::boolean(has_remainder(context, self, Value::integer(2), kRemainder));
}

Value test_divisibleby(Context& context, Value self, const Arguments& arguments) {
  return Value::boolean(has_remainder(context, self, arguments.bind({"num"}, 1)[0], 0));
}

template <Casing kCasing>
Value test_case(Context& context, Value self, const Arguments& arguments) {
  arguments.expect_none();
  return Value::boolean(is_all_in_case(context, to_text(context, self).text(), kCasing));
}

template <Comparison kComparison>
Value test_comparison(Context& context, Value self, const Arguments& arguments) {
  const auto [other] = arguments.bind({kComparison == Comparison::kIn ? "seq" : ""}, 1);
  return Value::boolean(compare(context, kComparison, self, other));
}

// Whether two equal strings or numbers are one object depends on how Python made them.
Value test_sameas(Context& context, Value self, const Arguments& arguments) {
  const auto [other] = arguments.bind({"other"}, 1);
  if (self.kind() != other.kind()) return Value::boolean(false);
  if (is_any_of<Kind::kNone, Kind::kBool, Kind::kNamespace>(self))
    return Value::boolean(equals(context, self, other));
  throw_unsupported(std::format("'sameas' on two values of type {}", type_name(self)));
}

constexpr NamedBuiltin kTests[] = {
    {"equalto", test_comparison<Comparison::kEqual>},
    {"eq", test_comparison<Comparison::kEqual>},
    {"==", test_comparison<Comparison::kEqual>},
    {"ne", test_comparison<Comparison::kNotEqual>},
    {"!=", test_comparison<Comparison::kNotEqual>},
    {"lessthan", test_comparison<Comparison::kLess>},
    {"lt", test_comparison<Comparison::kLess>},
    {"<", test_comparison<Comparison::kLess>},
    {"le", test_comparison<Comparison::kLessOrEqual>},
    {"<=", test_comparison<Comparison::kLessOrEqual>},
    {"greaterthan", test_comparison<Comparison::kGreater>},
    {"gt", test_comparison<Comparison::kGreater>},
    {">", test_comparison<Comparison::kGreater>},
    {"ge", test_comparison<Comparison::kGreaterOrEqual>},
    {">=", test_comparison<Comparison::kGreaterOrEqual>},
    {"in", test_comparison<Comparison::kIn>},
    {"boolean", test_that<is_any_of<Kind::kBool>>},
    {"callable",
     test_that<is_any_of<Kind::kUndefined, Kind::kLoop, Kind::kMacro, Kind::kFunction, Kind::kMethod>>},
    {"defined", test_that<is_defined>},
    {"divisibleby", test_divisibleby},
    {"escaped", test_that<is_any_of<Kind::kMarkup>>},
    {"even", test_parity<0>},
    {"false", test_that<is_boolean<false>>},
    {"float", test_that<is_any_of<Kind::kFloat>>},
    {"integer", test_that<is_any_of<Kind::kInteger, Kind::kBigInteger>>},
    {"iterable", test_that<is_iterable_or_loop>},
    {"lower", test_case<Casing::kLower>},
    {"mapping", test_that<is_any_of<Kind::kDict>>},
    {"none", test_that<is_any_of<Kind::kNone>>},
    {"number", test_that<is_any_number>},
    {"odd", test_parity<1>},
    {"sameas", test_sameas},
    {"sequence", test_that<is_any_of<Kind::kUndefined, Kind::kString, Kind::kMarkup, Kind::kDict, Kind::kList,
                                     Kind::kTuple, Kind::kRange>>},
    {"string", test_that<is_any_of<Kind::kString, Kind::kMarkup>>},
    {"true", test_that<is_boolean<true>>},
    {"undefined", test_that<is_any_of<Kind::kUndefined>>},
    {"upper", test_case<Casing::kUpper>},
    {"filter"},
    {"test"},
};

}  // namespace

const NamedBuiltin* find_test(std::string_view name) { return find_by_name<NamedBuiltin>(kTests, name); }

}  // namespace dcp::jinja
