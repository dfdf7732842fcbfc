// The rules for scopes are Jinja2's. A loop's body, a macro and every other block but an `if` has a scope of
// its own. A name that is assigned anywhere in a scope is local to all of that scope, and starts with the
// value that it has outside. Each scope is therefore read twice: first to declare its names, and then to bind
// them.

#include "chat/template/syntax/resolver.h"

#include <algorithm>
#include <format>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "chat/template/error.h"
#include "chat/template/syntax/shortcuts.h"

namespace dcp::jinja {
namespace {

class Resolver {
 public:
  explicit Resolver(Program& program) : program_(program) {}

  void run() {
    // The inputs come first, so that the slots of a macro's own variables are next to each other.
    reserve_inputs(program_.root);
    Frame root;
    resolve_scope(root, program_.root);
    for (const Expression* use : uses_as_value_) {
      // A nested macro finds its outer variables in their slots, which is right only where it is in scope.
      if (nested_macros_.contains(use->name)) {
        throw_unsupported(std::format("using the nested macro '{}' as a value", use->name), use->line);
      }
    }
  }

 private:
  struct Symbol {
    enum class Start : uint8_t { kParameter, kInput, kOuter, kUndefined };
    Start start;
    bool is_assigned;
    uint32_t slot = 0;
  };

  struct Frame {
    Frame* parent = nullptr;
    bool may_break = false;
    bool is_in_for = false;
    bool is_in_function = false;  // Jinja2 compiles macros and generation blocks to functions.
    bool is_captured = false;     // The output goes to a variable or a filter.
    bool is_in_generation = false;
    std::unordered_map<std::string_view, Symbol> symbols = {};

    Frame inner() { return {this, may_break, is_in_for, is_in_function, is_captured, is_in_generation}; }

    const Symbol* find(std::string_view name) const {
      const auto found = symbols.find(name);
      if (found != symbols.end()) return &found->second;
      return parent != nullptr ? parent->find(name) : nullptr;
    }
  };

  // Where an expression or a statement stands.
  struct Place {
    Frame& frame;
    uint16_t depth;
    bool is_conditional = false;

    Place deeper() const { return {frame, static_cast<uint16_t>(depth + 1), is_conditional}; }
    Place in_branch() const { return {frame, static_cast<uint16_t>(depth + 1), true}; }
  };

  static constexpr uint32_t kUndefinedSlot = 0;

  uint32_t add_slot(Value initial) {
    program_.initial_slots.push_back(initial);
    return program_.initial_slots.size() - 1;
  }

  void reserve_inputs(const Block& block) {
    if (program_.initial_slots.empty()) add_slot(Value());
    for (const Statement& statement : block.statements) {
      for (const Expression& expression : statement.expressions) reserve_inputs(expression);
      for (const Block& inner : statement.blocks) reserve_inputs(inner);
    }
  }

  void reserve_inputs(const Expression& expression) {
    if (expression.type == Expression::Type::kVariable && !input_slots_.contains(expression.name)) {
      const NamedBuiltin* global = find_global(expression.name);
      input_slots_[expression.name] = add_slot(global != nullptr ? Value::object(Kind::kFunction, global)
                                                                 : Value::undefined(expression.name));
    }
    for (const Expression& operand : expression.operands) reserve_inputs(operand);
  }

  static void declare_reads(Frame& frame, const Expression& expression) {
    if (expression.type == Expression::Type::kVariable && frame.find(expression.name) == nullptr) {
      frame.symbols.emplace(expression.name, Symbol{Symbol::Start::kInput, false});
    }
    for (const Expression& operand : expression.operands) declare_reads(frame, operand);
  }

  static void declare_parameters(Frame& frame, const Expression& target) {
    if (target.type == Expression::Type::kVariable)
      frame.symbols[target.name] = {Symbol::Start::kParameter, true};
    for (const Expression& part : target.operands) declare_parameters(frame, part);
  }

  static void declare_assignment(Frame& frame, const Expression& target, bool is_conditional) {
    if (target.type == Expression::Type::kAttribute) return declare_reads(frame, target);
    for (const Expression& part : target.operands) declare_assignment(frame, part, is_conditional);
    if (target.type != Expression::Type::kVariable) return;
    const Symbol::Start start = frame.find(target.name) != nullptr ? Symbol::Start::kOuter
                                : is_conditional                   ? Symbol::Start::kInput
                                                                   : Symbol::Start::kUndefined;
    frame.symbols.try_emplace(target.name, Symbol{start, true}).first->second.is_assigned = true;
  }

  static void declare(Frame& frame, const Block& block, bool is_conditional) {
    for (const Statement& statement : block.statements) {
      const std::vector<Expression>& expressions = statement.expressions;
      switch (statement.type) {
        case Statement::Type::kIf:
          for (const Expression& condition : expressions) declare_reads(frame, condition);
          for (const Block& branch : statement.blocks) declare(frame, branch, true);
          break;
        case Statement::Type::kFor:
          declare_reads(frame, expressions[1]);
          break;
        case Statement::Type::kWith:
          for (size_t i = 1; i < expressions.size(); i += 2) declare_reads(frame, expressions[i]);
          break;
        case Statement::Type::kSet:
          declare_reads(frame, expressions[1]);
          [[fallthrough]];
        case Statement::Type::kSetBlock:
        case Statement::Type::kMacro:
          declare_assignment(frame, expressions[0], is_conditional);
          break;
        default:
          for (const Expression& expression : expressions) declare_reads(frame, expression);
      }
    }
  }

  // The frame must already hold the scope's parameters.
  void resolve_scope(Frame& frame, Block& block, uint16_t depth = 0) {
    declare(frame, block, false);
    for (auto& [name, symbol] : frame.symbols) {
      // An input that is only read needs no copy.
      symbol.slot = symbol.is_assigned ? add_slot(Value()) : input_slots_.at(name);
      if (!symbol.is_assigned || symbol.start == Symbol::Start::kParameter) continue;
      const uint32_t from = symbol.start == Symbol::Start::kOuter   ? frame.parent->find(name)->slot
                            : symbol.start == Symbol::Start::kInput ? input_slots_.at(name)
                                                                    : kUndefinedSlot;
      block.scope.copies.push_back({symbol.slot, from});
    }
    for (const auto& [name, symbol] : frame.symbols) {
      if (symbol.start == Symbol::Start::kInput) program_.inputs[name] = input_slots_.at(name);
    }
    for (Statement& statement : block.statements) bind({frame, depth}, statement);
  }

  void bind(Place place, Statement& statement) {
    std::vector<Expression>& expressions = statement.expressions;
    const uint16_t depth = place.depth + 1;
    Frame inner = place.frame.inner();
    switch (statement.type) {
      case Statement::Type::kPrint:
        bind(place.deeper(), expressions[0]);
        break;
      case Statement::Type::kIf:
        for (Expression& condition : expressions) bind(place.in_branch(), condition);
        for (Block& branch : statement.blocks) {
          for (Statement& child : branch.statements) bind(place.in_branch(), child);
        }
        break;
      case Statement::Type::kFor:
        bind_for(place, statement);
        break;
      case Statement::Type::kSet:
        bind_target(place.frame, expressions[0]);
        bind(place.deeper(), expressions[1]);
        break;
      case Statement::Type::kSetBlock:
      case Statement::Type::kFilterBlock:
        inner.is_captured = true;
        resolve_scope(inner, statement.blocks[0], depth);
        bind({inner, depth}, expressions.back());
        if (statement.type == Statement::Type::kSetBlock) bind_target(place.frame, expressions[0]);
        break;
      case Statement::Type::kWith:
        for (size_t i = 0; i < expressions.size(); i += 2) declare_parameters(inner, expressions[i]);
        resolve_scope(inner, statement.blocks[0], depth);
        for (size_t i = 0; i < expressions.size(); i += 2) {
          bind_target(inner, expressions[i]);
          bind(place.deeper(), expressions[i + 1]);
        }
        break;
      case Statement::Type::kMacro:
        bind_macro(place.frame, statement);
        break;
      case Statement::Type::kGeneration:
        if (inner.is_captured || inner.is_in_generation) {
          throw_unsupported("a generation block inside a set, filter or generation block", statement.line);
        }
        program_.has_generation_blocks = inner.is_in_generation = inner.is_in_function = true;
        inner.may_break = false;
        resolve_scope(inner, statement.blocks[0], depth);
        break;
      case Statement::Type::kBreak:
      case Statement::Type::kContinue:
        if (!place.frame.may_break) throw_syntax(statement.line, "'break' or 'continue' is outside a loop");
        break;
    }
    for (const Expression& expression : expressions) statement.steps += expression.steps;
    for (const Block& block : statement.blocks) statement.steps += block.scope.copies.size();
  }

  void bind_for(Place place, Statement& statement) {
    std::vector<Expression>& expressions = statement.expressions;
    const uint16_t depth = place.depth + 2;
    bind(place.deeper(), expressions[1]);

    Frame body = place.frame.inner();
    body.may_break = body.is_in_for = true;
    body.symbols["loop"] = {Symbol::Start::kParameter, true};
    declare_parameters(body, expressions[0]);
    const uint32_t first_slot = program_.initial_slots.size();
    resolve_scope(body, statement.blocks[0], depth);
    bind_target(body, expressions[0]);
    statement.slot = body.symbols["loop"].slot;
    statement.shortcut = find_shortcut(statement, first_slot);
    if (statement.shortcut.is_search) statement.index = program_.search_count++;

    Frame otherwise = place.frame.inner();
    otherwise.is_in_for = true;
    resolve_scope(otherwise, statement.blocks[1], depth);

    if (expressions.size() == 2) return;
    Frame condition = place.frame.inner();
    declare_parameters(condition, expressions[2]);
    declare_reads(condition, expressions[3]);
    resolve_scope(condition, statement.blocks[2], depth);
    bind_target(condition, expressions[2]);
    bind({condition, depth}, expressions[3]);
  }

  void bind_macro(Frame& frame, Statement& statement) {
    const auto parameters = std::span(statement.expressions).subspan(1, statement.parameter_count);
    const auto defaults = std::span(statement.expressions).subspan(1 + statement.parameter_count);
    bind_target(frame, statement.expressions[0]);
    if (frame.parent != nullptr) nested_macros_.insert(statement.expressions[0].name);
    Frame body = {.parent = &frame, .is_in_for = frame.is_in_for, .is_in_function = true};
    for (const Expression& parameter : parameters) declare_parameters(body, parameter);
    for (const Expression& value : defaults) declare_reads(body, value);
    statement.index = program_.macro_count++;
    statement.slot = program_.initial_slots.size();
    resolve_scope(body, statement.blocks[0]);
    statement.end_slot = program_.initial_slots.size();
    for (Expression& parameter : parameters) bind_target(body, parameter);
    for (Expression& value : defaults) bind({body, 1}, value);
  }

  void bind_target(Frame& frame, Expression& target) {
    if (target.type == Expression::Type::kVariable) {
      if (target.name == "loop" && frame.is_in_for)
        throw_unsupported("assigning to 'loop' in a loop", target.line);
      target.slot = frame.find(target.name)->slot;
    } else if (target.type == Expression::Type::kAttribute) {
      bind({frame, 0}, target.operands[0]);
    } else {
      for (Expression& part : target.operands) bind_target(frame, part);
    }
  }

  void bind(Place place, Expression& expression, bool is_used_as_value = true) {
    expression.depth = place.depth;
    switch (expression.type) {
      case Expression::Type::kVariable:
        bind_variable(place.frame, expression);
        if (is_used_as_value) uses_as_value_.push_back(&expression);
        break;
      case Expression::Type::kAttribute:
      case Expression::Type::kMethodCall:
        bind_attribute(expression);
        break;
      case Expression::Type::kFilter:
      case Expression::Type::kTest:
        bind_builtin(expression, place.is_conditional);
        break;
      default:
        break;
    }
    // Calling or testing a macro does not let it leave its scope.
    const bool keeps_first =
        expression.type != Expression::Type::kCall && expression.type != Expression::Type::kTest;
    const Place below =
        expression.type == Expression::Type::kConditional ? place.in_branch() : place.deeper();
    for (Expression& operand : expression.operands) {
      bind(below, operand, keeps_first || &operand != expression.operands.data());
    }
  }

  static void bind_variable(const Frame& frame, Expression& variable) {
    const std::string_view name = variable.name;
    const Symbol* symbol = frame.find(name);
    if (symbol == nullptr) {
      throw_unsupported(std::format("the variable '{}' in the filter of a set block", name), variable.line);
    }
    const NamedBuiltin* global = find_global(name);
    const bool is_refused_global = global != nullptr && global->function == nullptr && !symbol->is_assigned;
    const bool is_special = name == "caller" || ((name == "varargs" || name == "kwargs") &&
                                                 symbol->start != Symbol::Start::kParameter);
    if (name == "self" || is_refused_global || (is_special && frame.is_in_function)) {
      throw_unsupported(std::format("the name '{}'", name), variable.line);
    }
    variable.slot = symbol->slot;
  }

  static void bind_attribute(Expression& expression) {
    expression.method = find_method(expression.name);
    expression.loop_field = find_loop_field(expression.name);
    if (expression.type != Expression::Type::kMethodCall) return;
    const Method* method = expression.method;
    if ((method != nullptr && method->function == nullptr && !method->mutates) ||
        expression.loop_field == LoopField::kChanged) {
      throw_unsupported(std::format("the method '{}'", expression.name), expression.line);
    }
  }

  static const NamedBuiltin* find_supported(bool is_filter, std::string_view name, uint32_t line) {
    const NamedBuiltin* builtin = is_filter ? find_filter(name) : find_test(name);
    if (builtin != nullptr && builtin->function == nullptr) {
      throw_unsupported(std::format("the {} '{}'", is_filter ? "filter" : "test", name), line);
    }
    return builtin;
  }

  static void bind_builtin(Expression& call, bool is_conditional) {
    const bool is_filter = call.type == Expression::Type::kFilter;
    const NamedBuiltin* builtin = find_supported(is_filter, call.name, call.line);
    if (builtin == nullptr) {
      // In a branch, Jinja2 fails on an unknown name only if the branch is taken.
      if (is_conditional) return;
      throw_syntax(call.line,
                   std::format("there is no {} named '{}'", is_filter ? "filter" : "test", call.name));
    }
    call.builtin = builtin->function;
    // These filters take the name of another filter or of a test.
    const bool takes_name =
        call.name == "map" || call.name.starts_with("select") || call.name.starts_with("reject");
    const size_t at = call.name.ends_with("attr") ? 2 : 1;
    if (takes_name && at < call.operands.size() - call.keywords.size() &&
        call.operands[at].constant.is_text()) {
      find_supported(call.name == "map", call.operands[at].constant.text(), call.line);
    }
  }

  Program& program_;
  std::unordered_map<std::string_view, uint32_t> input_slots_;
  std::unordered_set<std::string_view> nested_macros_;
  std::vector<const Expression*> uses_as_value_;
};

}  // namespace

LoopField find_loop_field(std::string_view name) {
  // These are in the order of the enumeration.
  static constexpr std::string_view kNames[] = {"",         "index",    "index0", "revindex", "revindex0",
                                                "first",    "last",     "length", "depth",    "depth0",
                                                "previtem", "nextitem", "cycle",  "changed"};
  const auto* found = std::ranges::find(kNames, name);
  return found == std::end(kNames) ? LoopField::kNone : static_cast<LoopField>(found - kNames);
}

void resolve_names(Program& program) { Resolver(program).run(); }

}  // namespace dcp::jinja
