#include "chat/template/syntax/shortcuts.h"

#include <algorithm>

namespace dcp::jinja {
namespace {

bool reads_slot(const Expression& expression, uint32_t slot) {
  return (expression.type == Expression::Type::kVariable && expression.slot == slot) ||
         std::ranges::any_of(expression.operands,
                             [&](const Expression& operand) { return reads_slot(operand, slot); });
}

bool reads_slot(const Block& block, uint32_t slot) {
  const auto reads = [&](const auto& part) { return reads_slot(part, slot); };
  return std::ranges::any_of(block.statements, [&](const Statement& statement) {
    return std::ranges::any_of(statement.expressions, reads) || std::ranges::any_of(statement.blocks, reads);
  });
}

// Whether the condition has no effect, and reads only constants, the allowed variables and their attributes.
template <typename Allows>
bool is_plain_condition(const Expression& condition, Allows allows) {
  const std::vector<Expression>& operands = condition.operands;
  const auto are_operands_plain = [&] {
    return std::ranges::all_of(
        operands, [&](const Expression& operand) { return is_plain_condition(operand, allows); });
  };
  switch (condition.type) {
    case Expression::Type::kConstant:
      return true;
    case Expression::Type::kVariable:
      return allows(condition.slot);
    case Expression::Type::kItem:
      if (operands[1].type != Expression::Type::kConstant) return false;
      [[fallthrough]];
    case Expression::Type::kAttribute:
      return operands[0].type == Expression::Type::kVariable && are_operands_plain();
    case Expression::Type::kTest:
      return operands.size() == 1 && are_operands_plain();
    case Expression::Type::kNot:
    case Expression::Type::kAnd:
    case Expression::Type::kOr:
    case Expression::Type::kCompare:
      return are_operands_plain();
    default:
      return false;
  }
}

// Searching a generator with `in` uses it up. A constant or the allowed variable is known not to be one.
bool may_search_generator(const Expression& condition, uint32_t allowed_slot) {
  return std::ranges::any_of(condition.operands, [&](const Expression& operand) {
    const bool is_searched =
        operand.comparison == Comparison::kIn || operand.comparison == Comparison::kNotIn;
    const bool is_safe = operand.type == Expression::Type::kConstant ||
                         (operand.type == Expression::Type::kVariable && operand.slot == allowed_slot);
    return (is_searched && !is_safe) || may_search_generator(operand, allowed_slot);
  });
}

bool only_sets_flags(const Block& block, uint32_t first_slot) {
  return std::ranges::all_of(block.statements, [&](const Statement& statement) {
    return statement.type == Statement::Type::kSet &&
           statement.expressions[0].type == Expression::Type::kAttribute &&
           statement.expressions[0].operands[0].slot < first_slot &&
           statement.expressions[1].type == Expression::Type::kConstant;
  });
}

}  // namespace

LoopShortcut find_shortcut(const Statement& loop, uint32_t first_slot) {
  const Expression& target = loop.expressions[0];
  const Block& body = loop.blocks[0];
  if (loop.expressions.size() > 2 || target.type != Expression::Type::kVariable ||
      body.statements.size() != 1 || body.statements[0].type != Statement::Type::kIf ||
      reads_slot(body, loop.slot)) {
    return {};
  }
  const Statement& branch = body.statements[0];
  const Expression& condition = branch.expressions[0];
  const auto is_guard = [&](const Expression& part) {
    return is_plain_condition(part, [&](uint32_t slot) { return slot < first_slot; }) &&
           !may_search_generator(part, UINT32_MAX);
  };
  if (branch.blocks[0].statements.empty() && is_guard(condition))
    return {.guard = &condition, .stops_if = true};
  if (branch.blocks.size() > 1) return {};
  const Expression& first = condition.type == Expression::Type::kAnd ? condition.operands[0] : condition;
  if (is_guard(first)) return {.guard = &first, .stops_if = false};
  return {.is_search = is_plain_condition(condition, [&](uint32_t slot) { return slot == target.slot; }) &&
                       !may_search_generator(condition, target.slot) &&
                       only_sets_flags(branch.blocks[0], first_slot)};
}

}  // namespace dcp::jinja
