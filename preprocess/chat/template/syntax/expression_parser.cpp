#include "chat/template/syntax/expression_parser.h"

#include <format>
#include <optional>
#include <string>
#include <utility>

#include "chat/template/error.h"
#include "chat/template/syntax/parser.h"

namespace dcp::jinja {
namespace {

constexpr size_t kMaxArguments = 255;

void add_operand(Expression& parent, Expression operand) {
  if (operand.height >= kMaxExpressionHeight) {
    throw_limit("the expression's depth", kMaxExpressionHeight, "levels", parent.line);
  }
  parent.height = std::max<uint16_t>(parent.height, operand.height + 1);
  parent.steps += operand.steps;
  parent.operands.push_back(std::move(operand));
}

template <typename... Operands>
Expression with_operands(Expression parent, Operands&&... operands) {
  (add_operand(parent, std::forward<Operands>(operands)), ...);
  return parent;
}

}  // namespace

bool ExpressionParser::sees(std::string_view text, size_t ahead) const {
  const Token& seen = token(ahead);
  return (seen.type == Token::Type::kName || seen.type == Token::Type::kOperator) && seen.text == text;
}

bool ExpressionParser::accept(std::string_view text) {
  if (!sees(text)) return false;
  advance();
  return true;
}

void ExpressionParser::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(std::format("'{}'", text));
}

const Token& ExpressionParser::expect(Token::Type type, std::string_view description) {
  if (token().type != type) fail_expecting(description);
  return advance();
}

void ExpressionParser::fail_expecting(std::string_view description) const {
  const std::string found = token().type == Token::Type::kEnd      ? "the end of the template"
                            : token().type == Token::Type::kString ? "a string"
                                                                   : std::format("'{}'", token().text);
  throw_syntax(token().line, std::format("expected {} but found {}", description, found));
}

void ExpressionParser::descend() {
  if (++nesting_ > kMaxNesting) throw_limit("the template's nesting", kMaxNesting, "levels", token().line);
}

Expression ExpressionParser::node(Expression::Type type) const {
  return {.type = type, .line = token().line};
}

Expression ExpressionParser::constant(Value value) const { return {.constant = value, .line = token().line}; }

Expression ExpressionParser::arithmetic(Arithmetic operation, Expression left, Expression right) const {
  Expression result = {.type = Expression::Type::kArithmetic, .arithmetic = operation, .line = right.line};
  return with_operands(std::move(result), std::move(left), std::move(right));
}

Expression ExpressionParser::attribute(Expression object, std::string_view name) {
  if (name.starts_with("__")) throw_unsupported(std::format("the attribute '{}'", name), token().line);
  Expression result = with_operands(node(Expression::Type::kAttribute), std::move(object));
  result.name = intern(name);
  return result;
}

// A list or a tuple of constants is built once, since `role in ['user', 'tool']` runs for every message.
Expression ExpressionParser::folded(Expression sequence) const {
  std::vector<Value> items;
  for (const Expression& item : sequence.operands) {
    if (item.type != Expression::Type::kConstant) return sequence;
    items.push_back(item.constant);
  }
  const Kind kind = sequence.type == Expression::Type::kList ? Kind::kList : Kind::kTuple;
  return constant(program_.heap.list(items).with_kind(kind));
}

Expression ExpressionParser::parse_items(Rule rule, bool may_be_empty) {
  const auto at_end = [this] {
    return token().type == Token::Type::kPrintEnd || token().type == Token::Type::kBlockEnd || sees(")");
  };
  Expression tuple = node(Expression::Type::kTuple);
  if (may_be_empty && at_end()) return folded(std::move(tuple));
  Expression first = (this->*rule)();
  if (!sees(",")) return first;
  add_operand(tuple, std::move(first));
  while (accept(",") && !at_end()) add_operand(tuple, (this->*rule)());
  return folded(std::move(tuple));
}

Expression ExpressionParser::parse_expression() {
  descend();
  Expression value = parse_or();
  while (accept("if")) {
    Expression conditional = with_operands(node(Expression::Type::kConditional), std::move(value));
    add_operand(conditional, parse_or());
    add_operand(conditional, accept("else") ? parse_expression() : constant(Value()));
    value = std::move(conditional);
  }
  ascend();
  return value;
}

Expression ExpressionParser::parse_chain(Expression::Type type, std::string_view separator, Rule rule) {
  Expression first = (this->*rule)();
  if (!sees(separator)) return first;
  Expression chain = with_operands(node(type), std::move(first));
  while (accept(separator)) add_operand(chain, (this->*rule)());
  return chain;
}

Expression ExpressionParser::parse_or() {
  return parse_chain(Expression::Type::kOr, "or", &ExpressionParser::parse_and);
}

Expression ExpressionParser::parse_and() {
  return parse_chain(Expression::Type::kAnd, "and", &ExpressionParser::parse_not);
}

Expression ExpressionParser::parse_not() {
  if (!accept("not")) return parse_comparison();
  descend();
  Expression negation = node(Expression::Type::kNot);
  add_operand(negation, parse_not());
  ascend();
  return negation;
}

Expression ExpressionParser::parse_comparison() {
  const auto accept_comparison = [this]() -> std::optional<Comparison> {
    static constexpr std::pair<std::string_view, Comparison> kComparisons[] = {
        {"==", Comparison::kEqual},       {"!=", Comparison::kNotEqual}, {"<", Comparison::kLess},
        {"<=", Comparison::kLessOrEqual}, {">", Comparison::kGreater},   {">=", Comparison::kGreaterOrEqual},
        {"in", Comparison::kIn}};
    for (const auto& [text, comparison] : kComparisons) {
      if (accept(text)) return comparison;
    }
    if (sees("in", 1) && accept("not") && accept("in")) return Comparison::kNotIn;
    return std::nullopt;
  };
  Expression first = parse_sum();
  auto comparison = accept_comparison();
  if (!comparison) return first;
  Expression chain = with_operands(node(Expression::Type::kCompare), std::move(first));
  for (; comparison; comparison = accept_comparison()) {
    add_operand(chain, parse_sum());
    chain.operands.back().comparison = *comparison;
  }
  return chain;
}

Expression ExpressionParser::parse_sum() {
  Expression left = parse_concatenation();
  while (sees("+") || sees("-")) {
    if (advance().text == "-") {
      left = arithmetic(Arithmetic::kSubtract, std::move(left), parse_concatenation());
      continue;
    }
    if (left.type != Expression::Type::kSum || left.operands.size() == kMaxArguments) {
      left = with_operands(node(Expression::Type::kSum), std::move(left));
    }
    add_operand(left, parse_concatenation());
  }
  return left;
}

Expression ExpressionParser::parse_concatenation() {
  return parse_chain(Expression::Type::kConcatenate, "~", &ExpressionParser::parse_product);
}

Expression ExpressionParser::parse_product() {
  Expression left = parse_power();
  while (sees("*") || sees("/") || sees("//") || sees("%")) {
    const std::string_view sign = advance().text;
    const Arithmetic operation = sign == "*"    ? Arithmetic::kMultiply
                                 : sign == "/"  ? Arithmetic::kDivide
                                 : sign == "//" ? Arithmetic::kFloorDivide
                                                : Arithmetic::kModulo;
    left = arithmetic(operation, std::move(left), parse_power());
  }
  return left;
}

Expression ExpressionParser::parse_power() {
  Expression left = parse_filtered();
  while (accept("**")) left = arithmetic(Arithmetic::kPower, std::move(left), parse_filtered());
  return left;
}

Expression ExpressionParser::parse_filtered() {
  Expression value = parse_signed();
  while (true) {
    if (accept("|")) {
      value = parse_filter(std::move(value));
    } else if (accept("is")) {
      value = parse_test(std::move(value));
    } else if (sees("(")) {
      value = parse_call(std::move(value));
    } else {
      return value;
    }
  }
}

Expression ExpressionParser::parse_signed() {
  if (!sees("-") && !sees("+")) return parse_postfix(parse_primary());
  const bool is_minus = advance().text == "-";
  descend();
  Expression operand = parse_signed();
  ascend();
  if (is_minus && operand.type == Expression::Type::kConstant && operand.constant.is(Kind::kInteger)) {
    return constant(Value::integer(-operand.constant.as_integer()));
  }
  return with_operands(node(is_minus ? Expression::Type::kNegate : Expression::Type::kPlus),
                       std::move(operand));
}

Expression ExpressionParser::parse_primary() {
  if (accept("true") || accept("True")) return constant(Value::boolean(true));
  if (accept("false") || accept("False")) return constant(Value::boolean(false));
  if (accept("none") || accept("None")) return constant(Value::none());
  if (token().type == Token::Type::kNumber) return constant(advance().number);
  if (token().type == Token::Type::kName) {
    Expression variable = node(Expression::Type::kVariable);
    variable.name = advance().text;
    return variable;
  }
  if (token().type == Token::Type::kString) {
    std::string text;
    while (token().type == Token::Type::kString) text += advance().text;
    return constant(Value::string(intern(program_.heap.copy(text))));
  }
  if (accept("[")) return parse_list();
  if (accept("{")) return parse_dict();
  if (!accept("(")) fail_expecting("an expression");
  Expression inner = parse_items(&ExpressionParser::parse_expression, true);
  expect(")");
  return inner;
}

Expression ExpressionParser::parse_set_target() {
  Expression target = parse_primary();
  if (target.type != Expression::Type::kVariable || !accept(".")) return target;
  return attribute(std::move(target), expect(Token::Type::kName, "a name").text);
}

Expression ExpressionParser::parse_list() {
  Expression list = node(Expression::Type::kList);
  while (!sees("]")) {
    add_operand(list, parse_expression());
    if (!accept(",")) break;
  }
  expect("]");
  return folded(std::move(list));
}

Expression ExpressionParser::parse_dict() {
  Expression dict = node(Expression::Type::kDict);
  while (!sees("}")) {
    add_operand(dict, parse_expression());
    expect(":");
    add_operand(dict, parse_expression());
    if (!accept(",")) break;
  }
  expect("}");
  return dict;
}

Expression ExpressionParser::parse_postfix(Expression value) {
  while (true) {
    if (accept(".")) {
      if (token().number.is(Kind::kInteger)) {
        value = with_operands(node(Expression::Type::kItem), std::move(value), constant(token().number));
        advance();
      } else {
        value = attribute(std::move(value), expect(Token::Type::kName, "a name or a number").text);
      }
    } else if (accept("[")) {
      value = parse_subscript(std::move(value));
    } else if (sees("(")) {
      value = parse_call(std::move(value));
    } else {
      return value;
    }
  }
}

Expression ExpressionParser::parse_subscript(Expression object) {
  const auto parse_bound = [this] {
    return sees(":") || sees("]") || sees(",") ? constant(Value::none()) : parse_expression();
  };
  if (sees("]")) throw_unsupported("an empty subscript", token().line);
  Expression subscript = with_operands(node(Expression::Type::kItem), std::move(object));
  add_operand(subscript, parse_bound());
  if (accept(":")) {
    subscript.type = Expression::Type::kSlice;
    add_operand(subscript, parse_bound());
    add_operand(subscript, accept(":") ? parse_bound() : constant(Value::none()));
  }
  if (sees(",")) throw_unsupported("a subscript with a comma", token().line);
  expect("]");
  return subscript;
}

void ExpressionParser::parse_arguments(Expression& call) {
  using Unpacking = Expression::Unpacking;
  expect("(");
  // Only a keyword or `**` may follow `*`, and nothing may follow `**`.
  Unpacking last = Unpacking::kNone;
  while (!sees(")") && last != Unpacking::kMembers) {
    if (call.operands.size() > kMaxArguments)
      throw_limit("the call", kMaxArguments, "arguments", token().line);
    const Unpacking unpacking = accept("*")    ? Unpacking::kItems
                                : accept("**") ? Unpacking::kMembers
                                               : Unpacking::kNone;
    if (unpacking == Unpacking::kNone && token().type == Token::Type::kName && sees("=", 1)) {
      if (std::ranges::contains(call.keywords, token().text, &Value::text)) {
        throw_syntax(token().line, std::format("the argument '{}' is repeated", token().text));
      }
      call.keywords.push_back(Value::string(advance().text));
      advance();
    } else if (unpacking != Unpacking::kMembers && (!call.keywords.empty() || last == Unpacking::kItems)) {
      throw_unsupported("a positional argument after a keyword or after '*'", token().line);
    }
    add_operand(call, parse_expression());
    if (unpacking != Unpacking::kNone) {
      last = call.operands.back().unpacking = unpacking;
      call.has_unpacked_arguments = true;
    }
    if (!accept(",")) break;
  }
  expect(")");
}

Expression ExpressionParser::parse_call(Expression function) {
  Expression call = node(Expression::Type::kCall);
  if (function.type == Expression::Type::kAttribute) {
    call = std::move(function);
    call.type = Expression::Type::kMethodCall;
  } else {
    add_operand(call, std::move(function));
  }
  parse_arguments(call);
  return call;
}

std::string_view ExpressionParser::parse_builtin_name(std::string_view description) {
  const std::string_view name = expect(Token::Type::kName, description).text;
  if (sees(".")) throw_unsupported(std::format("a dot after the name '{}'", name), token().line);
  return name;
}

Expression ExpressionParser::parse_filter(Expression value) {
  Expression filter = with_operands(node(Expression::Type::kFilter), std::move(value));
  filter.name = parse_builtin_name("the name of a filter");
  if (sees("(")) parse_arguments(filter);
  return filter;
}

Expression ExpressionParser::parse_test(Expression value) {
  const bool is_negated = accept("not");
  Expression test = with_operands(node(Expression::Type::kTest), std::move(value));
  test.name = parse_builtin_name("the name of a test");
  const Token::Type next = token().type;
  const bool starts_value = next == Token::Type::kName || next == Token::Type::kString ||
                            next == Token::Type::kNumber || sees("[") || sees("{");
  if (sees("(")) {
    parse_arguments(test);
  } else if (starts_value && !sees("else") && !sees("or") && !sees("and")) {
    if (sees("is")) throw_syntax(token().line, "tests cannot be chained with 'is'");
    add_operand(test, parse_postfix(parse_primary()));
  }
  if (is_negated) return with_operands(node(Expression::Type::kNot), std::move(test));
  return test;
}

}  // namespace dcp::jinja
