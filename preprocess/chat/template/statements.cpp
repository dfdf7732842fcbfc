// The part of the Interpreter that runs statements.

#include <algorithm>
#include <format>
#include <utility>

#include "chat/template/builtins/json.h"
#include "chat/template/builtins/printing.h"
#include "chat/template/interpreter.h"

namespace dcp::jinja {
namespace {

constexpr size_t kStackValues = 4096;

}  // namespace

Interpreter::Interpreter(std::shared_ptr<const Program> program, const Limits& limits)
    : program_(std::move(program)),
      heap_(limits.max_memory_bytes, limits.max_output_bytes),
      context_(heap_, limits.max_steps),
      stack_(kStackValues) {}

const Rendering& Interpreter::render(std::span<const Variable> variables) {
  heap_.clear();
  context_.restart();
  slots_ = program_->initial_slots;
  open_calls_.assign(program_->macro_count, 0);
  searches_.assign(program_->search_count, {});
  stack_size_ = macro_calls_ = open_passes_ = line_ = 0;
  is_in_generation_ = false;
  generations_ = {};
  iterations_ = {};
  for (const Variable& variable : variables) {
    const auto input = program_->inputs.find(variable.name);
    if (input != program_->inputs.end() && !variable.value.is(Kind::kUndefined))
      slots_[input->second] = variable.value;
  }
  try {
    TextBuilder output(heap_, 8192, 128);
    out_ = output_ = &output;
    enter(program_->root.scope);
    run(program_->root);
    out_ = output_ = nullptr;
    rendering_ = {output.text(), output.spans(), generations_.span(), iterations_.span()};
    return rendering_;
  } catch (const TemplateError& error) {
    out_ = output_ = nullptr;
    throw TemplateError(error.cause(), line_, error.reason());
  }
}

void Interpreter::enter(const Scope& scope) {
  for (const auto [to, from] : scope.copies) slots_[to] = slots_[from];
}

Interpreter::Flow Interpreter::run(const Block& block) {
  for (const Statement& statement : block.statements) {
    if (const Flow flow = run(statement); flow != Flow::kNext) return flow;
  }
  return Flow::kNext;
}

Interpreter::Flow Interpreter::run(const Statement& statement) {
  line_ = statement.line;
  context_.spend(statement.steps);
  switch (statement.type) {
    case Statement::Type::kPrint:
      print(statement.expressions[0]);
      break;
    case Statement::Type::kIf:
      return run_if(statement);
    case Statement::Type::kFor:
      return run_for(statement);
    case Statement::Type::kSet:
      assign(statement.expressions[0], evaluate(statement.expressions[1]));
      break;
    case Statement::Type::kSetBlock:
    case Statement::Type::kFilterBlock:
      return run_captured(statement);
    case Statement::Type::kWith:
      return run_with(statement);
    case Statement::Type::kMacro:
      assign(statement.expressions[0], Value::object(Kind::kMacro, &statement));
      break;
    case Statement::Type::kGeneration:
      run_generation(statement);
      break;
    case Statement::Type::kBreak:
      return Flow::kBreak;
    case Statement::Type::kContinue:
      return Flow::kContinue;
  }
  return Flow::kNext;
}

Interpreter::Flow Interpreter::run_if(const Statement& statement) {
  auto block = statement.blocks.begin();
  for (const Expression& condition : statement.expressions) {
    line_ = condition.line;
    if (holds(condition)) break;
    ++block;
  }
  return block == statement.blocks.end() ? Flow::kNext : run(*block);
}

Interpreter::Flow Interpreter::run_captured(const Statement& statement) {
  TextBuilder text(heap_);
  TextBuilder* const outer = std::exchange(out_, &text);
  enter(statement.blocks[0].scope);
  const Flow flow = run(statement.blocks[0]);
  out_ = outer;
  if (flow != Flow::kNext) return flow;
  line_ = statement.line;
  captured_ = text.finish();
  const Value value = evaluate(statement.expressions.back());
  if (statement.type == Statement::Type::kSetBlock) {
    assign(statement.expressions[0], value);
  } else {
    if (!value.is_text()) throw_wrong_type("end a filter block with", value);
    out_->append(value);
  }
  return Flow::kNext;
}

Interpreter::Flow Interpreter::run_with(const Statement& statement) {
  enter(statement.blocks[0].scope);
  for (size_t i = 0; i < statement.expressions.size(); i += 2) {
    assign(statement.expressions[i], evaluate(statement.expressions[i + 1]));
  }
  return run(statement.blocks[0]);
}

void Interpreter::run_generation(const Statement& statement) {
  if (out_ != output_ || std::exchange(is_in_generation_, true)) {
    throw_unsupported("a generation block whose text does not go straight to the output");
  }
  const uint32_t begin = out_->size();
  enter(statement.blocks[0].scope);
  run(statement.blocks[0]);
  generations_.push_back(heap_, {begin, out_->size()});
  is_in_generation_ = false;
}

void Interpreter::run_macro(const Statement& macro, const Expression& call, const Arguments& arguments) {
  const Context::Descent descent(context_, call.depth + 2);
  const std::span<Value> own = std::span(slots_).subspan(macro.slot, macro.end_slot - macro.slot);
  context_.spend(macro.steps + arguments.keywords.size() * macro.parameter_count / 4);
  std::span<const Value> saved;
  if (open_calls_[macro.index]++ > 0) saved = heap_.copy_of<Value>(own);
  ++macro_calls_;
  enter(macro.blocks[0].scope);
  bind_parameters(macro, arguments);
  run(macro.blocks[0]);
  --macro_calls_;
  --open_calls_[macro.index];
  std::ranges::copy(saved, own.begin());
  line_ = call.line;
}

void Interpreter::bind_parameters(const Statement& macro, const Arguments& arguments) {
  const auto parameters = std::span(macro.expressions).subspan(1, macro.parameter_count);
  const auto defaults = std::span(macro.expressions).subspan(1 + macro.parameter_count);
  const auto positional = arguments.positional();
  if (positional.size() > parameters.size()) {
    throw_failed(std::format("the macro '{}' takes at most {} arguments", macro.expressions[0].name,
                             parameters.size()));
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    slots_[parameters[i].slot] = i < positional.size() ? positional[i] : Value::undefined(parameters[i].name);
  }
  static_assert(kMaxParameters <= 64);
  uint64_t given_by_name = 0;
  for (size_t i = 0; i < arguments.keywords.size(); ++i) {
    const size_t at =
        std::ranges::find(parameters, arguments.keywords[i].text(), &Expression::name) - parameters.begin();
    if (at == parameters.size() || at < positional.size()) {
      throw_failed(std::format("unexpected argument '{}'", arguments.keywords[i].text()));
    }
    slots_[parameters[at].slot] = arguments.keyword_value(i);
    given_by_name |= uint64_t{1} << at;
  }
  const size_t first_default = parameters.size() - defaults.size();
  for (size_t i = std::max(first_default, positional.size()); i < parameters.size(); ++i) {
    if (((given_by_name >> i) & 1) == 0) assign(parameters[i], evaluate(defaults[i - first_default]));
  }
}

void Interpreter::assign(const Expression& target, Value value) {
  if (target.type == Expression::Type::kVariable) {
    slots_[target.slot] = value;
  } else if (target.type == Expression::Type::kAttribute) {
    const Value object = slots_[target.operands[0].slot];
    if (!object.is(Kind::kNamespace)) throw_wrong_type("assign to an attribute of", object);
    object.as<Namespace>()->set(context_, target.name, value);
  } else {
    const auto items = items_of(context_, value);
    if (items.size() != target.operands.size()) {
      throw_failed(std::format("cannot unpack {} values into {}", items.size(), target.operands.size()));
    }
    for (size_t i = 0; i < items.size(); ++i) assign(target.operands[i], items[i]);
  }
}

// The parts of a printed expression go straight to the output, without being joined first.
void Interpreter::print(const Expression& expression) {
  switch (expression.type) {
    case Expression::Type::kConcatenate:
      for (const Expression& part : expression.operands) print(part);
      return;
    case Expression::Type::kSum:
      return print_sum(expression);
    case Expression::Type::kConditional:
      return print(expression.operands[holds(expression.operands[1]) ? 0 : 2]);
    case Expression::Type::kCall:
      return print_call(expression);
    default:
      if (expression.builtin == filter_tojson) return print_json(expression);
      const Value value = evaluate(expression);
      return value.is_text() ? out_->append(value) : write_text(context_, *out_, value);
  }
}

void Interpreter::print_sum(const Expression& sum) {
  const Operands terms(*this, sum.operands);
  if (std::ranges::all_of(terms.values(), [](Value term) { return term.is(Kind::kString); })) {
    for (const Value term : terms.values()) out_->append(term);
    return;
  }
  Value total = terms.values()[0];
  for (const Value term : terms.values().subspan(1)) total = add(context_, total, term);
  write_text(context_, *out_, total);
}

void Interpreter::print_json(const Expression& filter) {
  const Value value = evaluate(filter.operands[0]);
  const Operands operands(*this, std::span(filter.operands).subspan(1));
  write_json(context_, *out_, value, json_style(context_, arguments_of(filter, operands)));
}

void Interpreter::print_call(const Expression& expression) {
  const Value function = evaluate(expression.operands[0]);
  if (!function.is(Kind::kMacro)) {
    const Value result = call(function, expression);
    return write_text(context_, *out_, result);
  }
  const Operands arguments(*this, std::span(expression.operands).subspan(1));
  run_macro(*function.as<const Statement>(), expression, arguments_of(expression, arguments));
}

}  // namespace dcp::jinja
