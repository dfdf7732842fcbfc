// Renders a parsed template by walking its tree.
//
// Every variable has one fixed slot, so reading it is one load. A macro that calls itself saves its slots
// first. All other memory comes from one Heap, which is cleared for each rendering.
#pragma once

#include <cstdint>
#include <ctime>
#include <memory>
#include <span>
#include <vector>

#include "chat/template/builtins/access.h"
#include "chat/template/builtins/context.h"
#include "chat/template/syntax/tree.h"
#include "chat/template/template.h"
#include "chat/template/text.h"

namespace dcp::jinja {

class Interpreter {
 public:
  Interpreter(std::shared_ptr<const Program> program, const Limits& limits);

  void set_time(const std::tm& time) { context_.time = time; }
  const Rendering& render(std::span<const Variable> variables);

 private:
  enum class Flow : uint8_t { kNext, kBreak, kContinue };

  // What `loop` points to. As in Jinja2, a loop's condition is tested on an item only when the item is
  // needed, so the condition sees what earlier passes have assigned.
  struct Loop {
    const Statement* statement;
    Cursor cursor;
    uint32_t macro_calls;  // The number of macro calls that were open when the loop began.
    int64_t length;        // It is negative while it is not known.
    int64_t index = -1;
    Value previous = {};
    Value current = {};
    HeapVector<Value> ahead = {};  // The items that `loop.last` or `loop.length` has read early.
    size_t taken_ahead = 0;
    bool is_finished = false;
    bool is_fetching = false;
  };

  // What a search has found out about the `size` items of a list that come before `end`.
  struct Search {
    const Value* end = nullptr;
    size_t size = 0;
    size_t last_match_from_end = 0;
  };

  // Evaluates operands onto the stack, and takes them off again when it ends.
  class Operands {
   public:
    Operands(Interpreter& interpreter, std::span<const Expression> expressions);
    Operands(const Operands&) = delete;
    Operands& operator=(const Operands&) = delete;
    ~Operands() { interpreter_.stack_size_ -= values_.size(); }

    std::span<const Value> values() const { return values_; }

   private:
    Interpreter& interpreter_;
    std::span<Value> values_;
  };

  // These are in statements.cpp.
  Flow run(const Block& block);
  Flow run(const Statement& statement);
  Flow run_if(const Statement& statement);
  Flow run_captured(const Statement& statement);
  Flow run_with(const Statement& statement);
  void run_generation(const Statement& statement);
  void run_macro(const Statement& macro, const Expression& call, const Arguments& arguments);
  void bind_parameters(const Statement& macro, const Arguments& arguments);
  void enter(const Scope& scope);
  void assign(const Expression& target, Value value);
  void print(const Expression& expression);
  void print_sum(const Expression& sum);
  void print_call(const Expression& call);
  void print_json(const Expression& filter);

  // These are in loops.cpp.
  Flow run_for(const Statement& statement);
  bool run_search(const Statement& statement, std::span<const Value> items);
  Flow run_pass(const Statement& statement, Value item);
  bool fetch(Loop& loop, Value& item);
  bool read_ahead(Loop& loop, size_t count, uint32_t depth);
  Value read_loop(Loop& loop, LoopField field, const Expression& place);

  // These are in expressions.cpp.
  Value evaluate(const Expression& expression) {
    if (expression.type == Expression::Type::kVariable) return slots_[expression.slot];
    if (expression.type == Expression::Type::kConstant) return expression.constant;
    if (expression.type == Expression::Type::kAttribute) return evaluate_attribute(expression);
    return evaluate_compound(expression);
  }
  Value evaluate_compound(const Expression& expression);
  Value evaluate_attribute(const Expression& expression);
  Value evaluate_item(const Expression& expression);
  Value evaluate_slice(const Expression& expression);
  Value evaluate_sequence(const Expression& expression, Kind kind);
  Value evaluate_dict(const Expression& expression);
  Value evaluate_chain(const Expression& expression);
  Value evaluate_builtin(const Expression& expression);
  Value evaluate_method_call(const Expression& expression);
  Value call(Value function, const Expression& expression);
  Arguments arguments_of(const Expression& call, const Operands& operands) {
    if (call.has_unpacked_arguments) return unpack(call, operands.values());
    return {operands.values(), call.keywords};
  }
  Arguments unpack(const Expression& call, std::span<const Value> operands);
  bool holds(const Expression& condition);
  bool holds_comparison(const Expression& chain);

  std::shared_ptr<const Program> program_;
  Heap heap_;
  Context context_;
  std::vector<Value> slots_;
  std::vector<Value> stack_;  // It never grows, because arguments are spans of it.
  size_t stack_size_ = 0;
  std::vector<uint32_t> open_calls_;  // For each macro, the number of its calls that have not returned.
  uint32_t macro_calls_ = 0;
  std::vector<Search> searches_;
  uint32_t line_ = 0;
  Value captured_;

  TextBuilder* output_ = nullptr;
  TextBuilder* out_ = nullptr;  // It is the output, or the text of a block or a macro that is being captured.
  HeapVector<Range> generations_;
  HeapVector<Iteration> iterations_;
  uint32_t open_passes_ = 0;
  bool is_in_generation_ = false;
  Rendering rendering_;
};

}  // namespace dcp::jinja
