// Python's truth values, comparisons and arithmetic.
#pragma once

#include <cstdint>

#include "chat/template/builtins/context.h"

namespace dcp::jinja {

enum class Comparison : uint8_t {
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kIn,
  kNotIn
};
enum class Arithmetic : uint8_t { kSubtract, kMultiply, kDivide, kFloorDivide, kModulo, kPower };

inline bool is_true(Value value) {
  if (value.is_integral()) return value.as_integer() != 0;
  if (value.kind() <= Kind::kNone) return false;
  if (value.is(Kind::kFloat)) return value.as_real() != 0;
  return value.kind() >= Kind::kIterator || value.size() > 0;
}

// An optional argument that is false by default.
inline bool is_set(Value argument) { return argument.is_given() && is_true(argument); }

bool equals(Context& context, Value a, Value b);
// Compares two items of containers, where Python takes a shortcut if they are the same object.
bool equals_as_item(Context& context, Value a, Value b);
bool compare(Context& context, Comparison comparison, Value a, Value b);

Value add(Context& context, Value a, Value b);
Value calculate(Context& context, Arithmetic operation, Value a, Value b);
Value negate(Value value);
// The value of a boolean, an integer or a float.
double to_double(Value number);

}  // namespace dcp::jinja
