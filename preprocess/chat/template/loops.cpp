// The part of the Interpreter that runs `for` loops and answers questions about `loop`.

#include <algorithm>
#include <utility>

#include "chat/template/interpreter.h"

namespace dcp::jinja {

Interpreter::Flow Interpreter::run_for(const Statement& statement) {
  const Value items = evaluate(statement.expressions[1]);
  if (statement.shortcut.is_search && items.has_items() && run_search(statement, items.items())) {
    return Flow::kNext;
  }
  const bool has_condition = statement.expressions.size() > 2;
  const bool knows_length = !has_condition && (items.has_items() || items.is(Kind::kRange));
  // The loop is on the heap because a template can keep `loop` in a namespace.
  Loop& loop =
      *heap_.make(Loop{&statement, Cursor(items), macro_calls_, knows_length ? items.size() : int64_t{-1}});
  enter(statement.blocks[2].scope);
  // Skipping the rest of a generator could hide an error in it.
  const Expression* guard = knows_length ? statement.shortcut.guard : nullptr;
  // Jinja2 runs the `else` block unless a pass reached the end of the body.
  bool has_completed_pass = false;
  for (Value item; true;) {
    if (loop.taken_ahead < loop.ahead.size()) {
      item = loop.ahead.span()[loop.taken_ahead++];
    } else if (!fetch(loop, item)) {
      break;
    }
    if (guard != nullptr && holds(*guard) == statement.shortcut.stops_if) return Flow::kNext;
    loop.previous = std::exchange(loop.current, item);
    ++loop.index;
    slots_[statement.slot] = Value::object(Kind::kLoop, &loop);
    const Flow flow = run_pass(statement, item);
    if (flow == Flow::kBreak) break;
    has_completed_pass |= flow == Flow::kNext;
  }
  loop.is_finished = true;
  if (has_completed_pass) return Flow::kNext;
  enter(statement.blocks[1].scope);
  return run(statement.blocks[1]);
}

// Does what a search's passes would do, or returns false if the loop must run in the usual way.
bool Interpreter::run_search(const Statement& statement, std::span<const Value> items) {
  if (items.empty()) return false;
  const Statement& branch = statement.blocks[0].statements[0];
  Search& known = searches_[statement.index];
  const Value* end = items.data() + items.size();
  if (known.end != end || known.size < items.size()) {
    context_.spend(items.size() * branch.steps);
    // The outcome for a dict never changes, as that for a namespace could.
    if (!std::ranges::all_of(items, [](Value item) { return item.is(Kind::kDict); })) return false;
    known = {end, items.size(), SIZE_MAX};
    for (size_t i = 0; i < items.size(); ++i) {
      assign(statement.expressions[0], items[i]);
      if (holds(branch.expressions[0])) known.last_match_from_end = items.size() - i;
    }
  }
  if (known.last_match_from_end <= items.size()) run(branch.blocks[0]);
  return true;
}

Interpreter::Flow Interpreter::run_pass(const Statement& statement, Value item) {
  const Block& body = statement.blocks[0];
  line_ = statement.line;
  context_.spend(statement.expressions[0].steps + body.scope.copies.size());
  assign(statement.expressions[0], item);
  enter(body.scope);
  if (out_ != output_) return run(body);
  const size_t index = iterations_.size();
  const uint32_t begin = out_->size();
  iterations_.push_back(heap_,
                        {begin, begin, item.is(Kind::kDict) ? item.origin() : kFromTemplate, open_passes_++});
  const Flow flow = run(body);
  --open_passes_;
  iterations_.span()[index].end = out_->size();
  if (out_->size() == begin) iterations_.pop_back();
  return flow;
}

bool Interpreter::fetch(Loop& loop, Value& item) {
  const std::vector<Expression>& expressions = loop.statement->expressions;
  if (expressions.size() == 2) return loop.cursor.next(context_, item);
  // Elsewhere the slots may no longer hold the variables that the condition reads.
  if (loop.is_finished || loop.macro_calls != macro_calls_ || std::exchange(loop.is_fetching, true)) {
    throw_unsupported("reading ahead in a loop with a condition from outside the loop's body");
  }
  bool is_found = false;
  while (!is_found && loop.cursor.next(context_, item)) {
    context_.spend(expressions[2].steps + expressions[3].steps);
    assign(expressions[2], item);
    is_found = holds(expressions[3]);
  }
  // Jinja2 packs the unpacked item again, so `loop.previtem` and `loop.nextitem` are tuples.
  if (is_found && expressions[2].type == Expression::Type::kTuple) item = evaluate(expressions[2]);
  loop.is_fetching = false;
  return is_found;
}

// Returns whether `count` more items follow the current one.
bool Interpreter::read_ahead(Loop& loop, size_t count, uint32_t depth) {
  const Context::Descent descent(context_, depth + 1);
  for (Value item; loop.ahead.size() - loop.taken_ahead < count;) {
    if (!fetch(loop, item)) return false;
    loop.ahead.push_back(heap_, item);
  }
  return true;
}

Value Interpreter::read_loop(Loop& loop, LoopField field, const Expression& place) {
  const auto length = [&] {
    if (loop.length < 0) {
      read_ahead(loop, SIZE_MAX, place.depth);
      loop.length = loop.index + 1 + static_cast<int64_t>(loop.ahead.size() - loop.taken_ahead);
    }
    return loop.length;
  };
  switch (field) {
    case LoopField::kIndex:
      return Value::integer(loop.index + 1);
    case LoopField::kIndex0:
      return Value::integer(loop.index);
    case LoopField::kRevindex:
      return Value::integer(length() - loop.index);
    case LoopField::kRevindex0:
      return Value::integer(length() - loop.index - 1);
    case LoopField::kFirst:
      return Value::boolean(loop.index == 0);
    case LoopField::kLast:
      return Value::boolean(loop.length >= 0 ? loop.index + 1 == loop.length
                                             : !read_ahead(loop, 1, place.depth));
    case LoopField::kLength:
      return Value::integer(length());
    case LoopField::kDepth:
      return Value::integer(1);
    case LoopField::kDepth0:
      return Value::integer(0);
    case LoopField::kPrevitem:
      return loop.index > 0 ? loop.previous : Value::undefined("loop.previtem");
    case LoopField::kNextitem:
      return read_ahead(loop, 1, place.depth) ? loop.ahead.span()[loop.taken_ahead]
                                              : Value::undefined("loop.nextitem");
    case LoopField::kCycle:
    case LoopField::kChanged:
      throw_unsupported("a method of 'loop' as a value");
    case LoopField::kNone:
      break;
  }
  return Value::undefined(place.name);
}

}  // namespace dcp::jinja
