// The part of the Interpreter that evaluates expressions.

#include <algorithm>
#include <format>
#include <utility>

#include "chat/template/builtins/printing.h"
#include "chat/template/interpreter.h"

namespace dcp::jinja {

Interpreter::Operands::Operands(Interpreter& interpreter, std::span<const Expression> expressions)
    : interpreter_(interpreter) {
  if (expressions.size() > interpreter.stack_.size() - interpreter.stack_size_) {
    throw_limit("the template's recursion", interpreter.stack_.size(), "pending arguments");
  }
  values_ = {interpreter.stack_.data() + interpreter.stack_size_, expressions.size()};
  interpreter.stack_size_ += expressions.size();
  for (size_t i = 0; i < expressions.size(); ++i) values_[i] = interpreter.evaluate(expressions[i]);
}

Value Interpreter::evaluate_compound(const Expression& expression) {
  const std::vector<Expression>& operands = expression.operands;
  switch (expression.type) {
    case Expression::Type::kConstant:
    case Expression::Type::kVariable:
    case Expression::Type::kAttribute:
      return evaluate(expression);
    case Expression::Type::kCaptured:
      return captured_;
    case Expression::Type::kItem:
      return evaluate_item(expression);
    case Expression::Type::kSlice:
      return evaluate_slice(expression);
    case Expression::Type::kList:
      return evaluate_sequence(expression, Kind::kList);
    case Expression::Type::kTuple:
      return evaluate_sequence(expression, Kind::kTuple);
    case Expression::Type::kDict:
      return evaluate_dict(expression);
    case Expression::Type::kNot:
    case Expression::Type::kCompare:
      return Value::boolean(holds(expression));
    case Expression::Type::kNegate:
      return negate(evaluate(operands[0]));
    case Expression::Type::kPlus:
      return negate(negate(evaluate(operands[0])));
    case Expression::Type::kAnd:
    case Expression::Type::kOr:
    case Expression::Type::kSum:
    case Expression::Type::kConcatenate:
    case Expression::Type::kArithmetic:
      return evaluate_chain(expression);
    case Expression::Type::kConditional:
      return evaluate(operands[holds(operands[1]) ? 0 : 2]);
    case Expression::Type::kCall:
      return call(evaluate(operands[0]), expression);
    case Expression::Type::kMethodCall:
      return evaluate_method_call(expression);
    case Expression::Type::kFilter:
    case Expression::Type::kTest:
      return evaluate_builtin(expression);
  }
  std::unreachable();
}

Value Interpreter::evaluate_attribute(const Expression& expression) {
  const Value object = evaluate(expression.operands[0]);
  if (object.is(Kind::kDict) && expression.method == nullptr) {
    const Value* value = find_member(object, expression.name);
    return value != nullptr ? *value : Value::undefined(expression.name);
  }
  if (object.is(Kind::kLoop)) return read_loop(*object.as<Loop>(), expression.loop_field, expression);
  if (object.is(Kind::kNamespace)) {
    if (const Value* value = object.as<Namespace>()->find(context_, expression.name)) return *value;
  }
  return get_attribute(context_, object, expression.name, expression.method);
}

Value Interpreter::evaluate_item(const Expression& expression) {
  const Value object = evaluate(expression.operands[0]);
  const Value key = evaluate(expression.operands[1]);
  if (object.is(Kind::kDict) && expression.operands[1].constant.is_text() && key.size() <= 32) {
    if (const Value* value = find_member(object, key.text())) return *value;
  }
  if (object.is(Kind::kLoop) && key.is_text()) {
    return read_loop(*object.as<Loop>(), find_loop_field(key.text()), expression);
  }
  return get_item(context_, object, key);
}

Value Interpreter::evaluate_slice(const Expression& expression) {
  const Operands operands(*this, expression.operands);
  const auto values = operands.values();
  return get_slice(context_, values[0], values[1], values[2], values[3]);
}

Value Interpreter::evaluate_sequence(const Expression& expression, Kind kind) {
  const std::span items(heap_.allocate<Value>(expression.operands.size()), expression.operands.size());
  for (size_t i = 0; i < items.size(); ++i) std::construct_at(&items[i], evaluate(expression.operands[i]));
  return sequence_of(items, kind);
}

Value Interpreter::evaluate_dict(const Expression& expression) {
  const size_t count = expression.operands.size() / 2;
  const std::span members(heap_.allocate<Member>(count), count);
  for (size_t i = 0; i < count; ++i) {
    const Value key = evaluate(expression.operands[2 * i]);
    context_.spend_on_bytes(key.size());
    std::construct_at(&members[i], Member{key, evaluate(expression.operands[2 * i + 1])});
  }
  return heap_.dict(members);
}

Value Interpreter::evaluate_chain(const Expression& expression) {
  Value left = evaluate(expression.operands[0]);
  for (const Expression& operand : std::span(expression.operands).subspan(1)) {
    if (expression.type == Expression::Type::kAnd || expression.type == Expression::Type::kOr) {
      if (is_true(left) == (expression.type == Expression::Type::kOr)) break;
      left = evaluate(operand);
      continue;
    }
    const Value right = evaluate(operand);
    if (expression.type == Expression::Type::kSum) {
      left = add(context_, left, right);
    } else if (expression.type == Expression::Type::kConcatenate) {
      left = concatenate(heap_, to_text(context_, left), to_text(context_, right));
    } else {
      left = calculate(context_, expression.arithmetic, left, right);
    }
  }
  return left;
}

Value Interpreter::evaluate_builtin(const Expression& expression) {
  if (expression.builtin == nullptr) {
    const bool is_filter = expression.type == Expression::Type::kFilter;
    throw_failed(std::format("there is no {} named '{}'", is_filter ? "filter" : "test", expression.name));
  }
  const Value self = evaluate(expression.operands[0]);
  if (expression.operands.size() == 1) return expression.builtin(context_, self, {});
  const Operands arguments(*this, std::span(expression.operands).subspan(1));
  return expression.builtin(context_, self, arguments_of(expression, arguments));
}

Value Interpreter::evaluate_method_call(const Expression& expression) {
  const Value object = evaluate(expression.operands[0]);
  const Method* method = expression.method;
  const bool is_method = method != nullptr && method->belongs_to(object) && !object.is(Kind::kRange);
  const bool is_cycle = object.is(Kind::kLoop) && expression.loop_field == LoopField::kCycle;
  if (!is_method && !is_cycle)
    return call(get_attribute(context_, object, expression.name, method), expression);
  const Operands operands(*this, std::span(expression.operands).subspan(1));
  const Arguments arguments = arguments_of(expression, operands);
  if (is_cycle) {
    if (arguments.values.empty() || !arguments.keywords.empty())
      throw_failed("'loop.cycle' needs a list of items");
    return arguments.values[object.as<Loop>()->index % arguments.values.size()];
  }
  if (method->mutates) {
    throw_failed(std::format("a chat template may not call '{}', which changes a {}", method->name,
                             type_name(object)));
  }
  return method->function(context_, object, arguments);
}

Value Interpreter::call(Value function, const Expression& expression) {
  const Operands operands(*this, std::span(expression.operands).subspan(1));
  const Arguments arguments = arguments_of(expression, operands);
  if (function.is(Kind::kMacro)) {
    TextBuilder text(heap_);
    TextBuilder* const outer = std::exchange(out_, &text);
    run_macro(*function.as<const Statement>(), expression, arguments);
    out_ = outer;
    return text.finish();
  }
  const bool is_global = function.is(Kind::kFunction);
  if (!is_global && !function.is(Kind::kMethod)) throw_wrong_type("call", function);
  const BoundMethod* bound = is_global ? nullptr : function.as<BoundMethod>();
  const auto [name, builtin] =
      is_global ? *function.as<NamedBuiltin>() : NamedBuiltin{bound->method->name, bound->method->function};
  if (builtin == nullptr) throw_unsupported(std::format("calling '{}'", name));
  return builtin(context_, is_global ? Value() : bound->self, arguments);
}

Arguments Interpreter::unpack(const Expression& call, std::span<const Value> operands) {
  HeapVector<Value> values;
  HeapVector<Value> keywords;
  for (const Value keyword : call.keywords) keywords.push_back(heap_, keyword);
  for (size_t i = 0; i < operands.size(); ++i) {
    const Expression::Unpacking unpacking = call.operands[i + 1].unpacking;
    if (unpacking == Expression::Unpacking::kNone) {
      values.push_back(heap_, operands[i]);
    } else if (unpacking == Expression::Unpacking::kItems) {
      for (const Value item : items_of(context_, operands[i])) values.push_back(heap_, item);
    } else {
      if (!operands[i].is(Kind::kDict)) throw_wrong_type("unpack the members of", operands[i]);
      for (const auto& [key, value] : operands[i].members()) {
        context_.spend(call.keywords.size() + key.size());
        if (std::ranges::contains(call.keywords, text_argument(key), &Value::text)) {
          throw_failed(std::format("the argument '{}' is repeated", key.text()));
        }
        keywords.push_back(heap_, key);
        values.push_back(heap_, value);
      }
    }
  }
  return {values.span(), keywords.span()};
}

bool Interpreter::holds(const Expression& condition) {
  switch (condition.type) {
    case Expression::Type::kCompare:
      return holds_comparison(condition);
    case Expression::Type::kNot:
      return !holds(condition.operands[0]);
    case Expression::Type::kAnd:
    case Expression::Type::kOr: {
      const bool deciding = condition.type == Expression::Type::kOr;
      for (const Expression& operand : condition.operands) {
        if (holds(operand) == deciding) return deciding;
      }
      return !deciding;
    }
    default:
      return is_true(evaluate(condition));
  }
}

bool Interpreter::holds_comparison(const Expression& chain) {
  Value left = evaluate(chain.operands[0]);
  // Most comparisons look like `message.role == 'user'`.
  const Expression& last = chain.operands.back();
  if (chain.operands.size() == 2 && last.comparison <= Comparison::kNotEqual && last.constant.is_text() &&
      last.constant.size() <= 32) {
    return (left.is_text() && is_same_text(left.text(), last.constant.text())) ==
           (last.comparison == Comparison::kEqual);
  }
  for (const Expression& operand : std::span(chain.operands).subspan(1)) {
    const Value right = evaluate(operand);
    if (!compare(context_, operand.comparison, left, right)) return false;
    left = right;
  }
  return true;
}

}  // namespace dcp::jinja
