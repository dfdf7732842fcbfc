#include "chat/template/builtins/operators.h"

#include <algorithm>
#include <cmath>
#include <compare>
#include <format>

#include "chat/template/builtins/access.h"
#include "chat/template/builtins/formatting.h"
#include "chat/template/builtins/strings.h"
#include "chat/template/text.h"

namespace dcp::jinja {
namespace {

[[noreturn]] void throw_wrong_operands(std::string_view action, Value a, Value b) {
  for (const Value operand : {a, b}) {
    if (operand.is(Kind::kUndefined) || operand.is(Kind::kBigInteger)) throw_wrong_type(action, operand);
    if (operand.is_view()) throw_unsupported("using a dict's keys, values or items as a set");
  }
  throw_failed(std::format("cannot {} values of types {} and {}", action, type_name(a), type_name(b)));
}

[[noreturn]] void throw_overflow() { throw_unsupported("an integer result that does not fit 64 bits"); }

bool is_small_number(Value value) { return value.is_integral() || value.is(Kind::kFloat); }

std::partial_ordering order_numbers(Value a, Value b) {
  if (a.is_integral() && b.is_integral()) return a.as_integer() <=> b.as_integer();
  if (!is_small_number(a) || !is_small_number(b)) throw_wrong_operands("compare", a, b);
  // A long double holds every integer and every double exactly.
  const auto exact = [](Value v) {
    return v.is_integral() ? static_cast<long double>(v.as_integer()) : v.as_real();
  };
  return exact(a) <=> exact(b);
}

// Returns how many items two sequences have in common at their start.
size_t common_prefix(Context& context, std::span<const Value> a, std::span<const Value> b) {
  const Context::Descent descent(context);
  size_t at = 0;
  while (at < a.size() && at < b.size() && equals_as_item(context, a[at], b[at])) ++at;
  return at;
}

bool dicts_equal(Context& context, Value a, Value b) {
  const Context::Descent descent(context);
  return a.size() == b.size() && std::ranges::all_of(a.members(), [&](const Member& member) {
           const Value* other = look_up(context, b, member.key);
           return other != nullptr && equals_as_item(context, member.value, *other);
         });
}

std::partial_ordering order(Context& context, Value a, Value b) {
  if (a.is_number() && b.is_number()) return order_numbers(a, b);
  if (a.is_text() && b.is_text()) {
    context.spend_on_bytes(std::min(a.size(), b.size()));
    return a.text() <=> b.text();  // UTF-8 sorts as its code points do.
  }
  if (!a.is_list_or_tuple() || a.kind() != b.kind()) throw_wrong_operands("compare", a, b);
  const size_t at = common_prefix(context, a.items(), b.items());
  if (at == a.size() || at == b.size()) return a.size() <=> b.size();
  const Context::Descent descent(context);
  return order(context, a.items()[at], b.items()[at]);
}

bool contains(Context& context, Value container, Value item) {
  if (container.is_text()) {
    if (!item.is_text()) throw_wrong_type("search a string for", item);
    return find_text(context, container.text(), item.text()) != std::string_view::npos;
  }
  if (container.is(Kind::kDict)) return look_up(context, container, item) != nullptr;
  if (container.is(Kind::kKeysView)) check_hashable(item);
  if (container.is(Kind::kItemsView)) throw_unsupported("searching a dict's items with 'in'");
  Cursor cursor(container);
  for (Value candidate; cursor.next(context, candidate);) {
    if (equals_as_item(context, candidate, item)) return true;
  }
  return false;
}

// If the left list has spare places that no other list has claimed, the right one is added in place. A
// template that collects a list in a variable then takes linear time.
Value join_sequences(Context& context, Value a, Value b) {
  const size_t size = size_t{a.size()} + b.size();
  auto* items = a.as<Value>();
  size_t spare = 0;
  while (a.is_built() && spare < b.size() && !items[a.size() + spare].is_given()) ++spare;
  if (b.size() == 0) return a;
  if (spare < b.size()) {
    const size_t capacity = size + size / 2 + 2;
    if (capacity > UINT32_MAX) throw_limit("the list", UINT32_MAX / 2, "items");
    items = context.heap.allocate<Value>(capacity + 1);
    std::ranges::uninitialized_copy(a.items(), std::span(items, a.size()));
    std::uninitialized_fill(items + size, items + capacity, Value::absent());
    std::construct_at(items + capacity, Value());  // This ends the spare places.
  }
  std::ranges::uninitialized_copy(b.items(), std::span(items + a.size(), b.size()));
  return sequence_of({items, size}, a.kind()).as_built();
}

Value repeat(Context& context, Value sequence, int64_t times) {
  const size_t count = sequence.size() == 0 ? 0 : std::max<int64_t>(times, 0);
  const size_t limit = context.heap.max_text_bytes();
  if (count > limit / std::max(sequence.size(), 1U)) throw_limit("the repeated value", limit, "items");
  if (sequence.is_text()) {
    TextBuilder text(context.heap, count * sequence.size());
    for (size_t i = 0; i < count; ++i) text.append(sequence);
    return text.finish().with_kind(sequence.kind());
  }
  const std::span items(context.heap.allocate<Value>(count * sequence.size()), count * sequence.size());
  for (size_t i = 0; i < count; ++i) {
    std::ranges::uninitialized_copy(sequence.items(), items.subspan(i * sequence.size()));
  }
  return sequence_of(items, sequence.kind());
}

Value integer_power(int64_t base, int64_t exponent) {
  if (base <= 1) return Value::integer(exponent == 0 ? 1 : base);
  int64_t result = 1;
  for (int64_t i = 0; i < exponent; ++i) {
    if (__builtin_mul_overflow(result, base, &result)) throw_overflow();
  }
  return Value::integer(result);
}

Value calculate_integers(Arithmetic operation, int64_t a, int64_t b) {
  int64_t result = 0;
  switch (operation) {
    case Arithmetic::kSubtract:
      if (__builtin_sub_overflow(a, b, &result)) throw_overflow();
      return Value::integer(result);
    case Arithmetic::kMultiply:
      if (__builtin_mul_overflow(a, b, &result)) throw_overflow();
      return Value::integer(result);
    case Arithmetic::kPower:
      return integer_power(a, b);
    case Arithmetic::kDivide: {
      // Python rounds the exact quotient, which dividing doubles gives only if they hold both numbers.
      constexpr int64_t kExact = int64_t{1} << 53;
      if (std::min(a, b) < -kExact || std::max(a, b) > kExact)
        throw_unsupported("dividing an integer above 2**53");
      return Value::real(static_cast<double>(a) / static_cast<double>(b));
    }
    default: {
      if (a == INT64_MIN && b == -1) throw_overflow();
      const bool rounds_down = a % b != 0 && (a < 0) != (b < 0);
      if (operation == Arithmetic::kModulo) return Value::integer(a % b + (rounds_down ? b : 0));
      return Value::integer(a / b - (rounds_down ? 1 : 0));
    }
  }
}

double calculate_floats(Arithmetic operation, double a, double b) {
  if (operation == Arithmetic::kSubtract) return a - b;
  if (operation == Arithmetic::kMultiply) return a * b;
  if (operation == Arithmetic::kDivide) return a / b;
  if (operation == Arithmetic::kPower) {
    const double power = std::pow(a, b);
    if (!std::isfinite(power)) throw_unsupported("a power that is not finite");
    return power;
  }
  // The remainder has the sign of the divisor, and the quotient is rounded as in CPython.
  const double truncated = std::fmod(a, b);
  const bool rounds_down = truncated != 0 && (b < 0) != (truncated < 0);
  if (operation == Arithmetic::kModulo) {
    return truncated == 0 ? std::copysign(0.0, b) : rounds_down ? truncated + b : truncated;
  }
  const double quotient = (a - truncated) / b - (rounds_down ? 1 : 0);
  if (quotient == 0) return std::copysign(0.0, a / b);
  return std::floor(quotient) + (quotient - std::floor(quotient) > 0.5 ? 1 : 0);
}

}  // namespace

bool equals(Context& context, Value a, Value b) {
  if (a.is_text() && b.is_text()) {
    if (a.size() != b.size()) return false;
    context.spend_on_bytes(a.size());
    return is_same_text(a.text(), b.text());
  }
  if (a.is_number() && b.is_number()) {
    // A big integer differs from every integer that fits 64 bits.
    if ((a.is(Kind::kBigInteger) && b.is_integral()) || (b.is(Kind::kBigInteger) && a.is_integral()))
      return false;
    return std::is_eq(order_numbers(a, b));
  }
  if (a.is_view() && b.is_view()) throw_wrong_operands("compare", a, b);
  if (a.kind() != b.kind()) return false;
  if (a.kind() <= Kind::kNone) return true;
  if (a.is(Kind::kDict)) return dicts_equal(context, a, b);
  if (a.is_list_or_tuple())
    return a.size() == b.size() && common_prefix(context, a.items(), b.items()) == a.size();
  if (a.is(Kind::kNamespace)) return a.as<void>() == b.as<void>();
  throw_unsupported(std::format("comparing two values of type {}", type_name(a)));
}

bool equals_as_item(Context& context, Value a, Value b) {
  context.spend(1);
  if (a.is(Kind::kFloat) && b.is(Kind::kFloat) && std::isnan(a.as_real()) && std::isnan(b.as_real())) {
    throw_unsupported("comparing NaN inside a list or a dict");
  }
  return equals(context, a, b);
}

bool compare(Context& context, Comparison comparison, Value a, Value b) {
  switch (comparison) {
    case Comparison::kEqual:
      return equals(context, a, b);
    case Comparison::kNotEqual:
      return !equals(context, a, b);
    case Comparison::kLess:
      return std::is_lt(order(context, a, b));
    case Comparison::kLessOrEqual:
      return std::is_lteq(order(context, a, b));
    case Comparison::kGreater:
      return std::is_gt(order(context, a, b));
    case Comparison::kGreaterOrEqual:
      return std::is_gteq(order(context, a, b));
    case Comparison::kIn:
      return contains(context, b, a);
    case Comparison::kNotIn:
      return !contains(context, b, a);
  }
  return false;
}

Value add(Context& context, Value a, Value b) {
  if (a.is(Kind::kString) && b.is(Kind::kString)) return concatenate(context.heap, a, b);
  if (a.is_integral() && b.is_integral()) {
    int64_t sum = 0;
    if (__builtin_add_overflow(a.as_integer(), b.as_integer(), &sum)) throw_overflow();
    return Value::integer(sum);
  }
  if (is_small_number(a) && is_small_number(b)) return Value::real(to_double(a) + to_double(b));
  if (a.is_text() && b.is_text()) {
    return concatenate(context.heap, escape_html(context, a), escape_html(context, b))
        .with_kind(Kind::kMarkup);
  }
  if (a.is_list_or_tuple() && a.kind() == b.kind()) return join_sequences(context, a, b);
  throw_wrong_operands("add", a, b);
}

Value calculate(Context& context, Arithmetic operation, Value a, Value b) {
  if (is_small_number(a) && is_small_number(b)) {
    const bool divides = operation == Arithmetic::kDivide || operation == Arithmetic::kFloorDivide ||
                         operation == Arithmetic::kModulo;
    if (divides && !is_true(b)) throw_failed("division by zero");
    // Jinja2 gives `-2 ** x` another sign than `-2 ** 2`, depending on what it can compute in advance.
    if (operation == Arithmetic::kPower && std::signbit(to_double(a)))
      throw_unsupported("a power of a negative number");
    if (a.is_integral() && b.is_integral() && (operation != Arithmetic::kPower || b.as_integer() >= 0)) {
      return calculate_integers(operation, a.as_integer(), b.as_integer());
    }
    return Value::real(calculate_floats(operation, to_double(a), to_double(b)));
  }
  if (operation == Arithmetic::kModulo && a.is_text()) return format_with_percent(context, a, b);
  if (operation == Arithmetic::kMultiply) {
    if ((a.is_text() || a.is_list_or_tuple()) && b.is_integral()) return repeat(context, a, b.as_integer());
    if ((b.is_text() || b.is_list_or_tuple()) && a.is_integral()) return repeat(context, b, a.as_integer());
  }
  throw_wrong_operands("compute with", a, b);
}

Value negate(Value value) {
  if (value.is_integral()) return calculate_integers(Arithmetic::kSubtract, 0, value.as_integer());
  return Value::real(-to_double(value));
}

double to_double(Value number) {
  if (!is_small_number(number)) throw_wrong_type("compute with", number);
  return number.is_integral() ? static_cast<double>(number.as_integer()) : number.as_real();
}

}  // namespace dcp::jinja
