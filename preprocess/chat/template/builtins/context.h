// What every filter, test and method is given: the state of the rendering, and its arguments.
#pragma once

#include <array>
#include <cstdint>
#include <ctime>
#include <span>
#include <string_view>

#include "chat/template/error.h"
#include "chat/template/heap.h"
#include "chat/template/value.h"

namespace dcp::jinja {

// Macro calls, the blocks and expressions around them, and nested values together may go this deep. The limit
// keeps a rendering within a fraction of a thread's stack.
inline constexpr uint32_t kMaxDepth = 512;

class Context {
 public:
  Context(Heap& values, uint64_t max_steps) : heap(values), max_steps_(max_steps) {}

  void restart() { steps_ = depth_ = 0; }

  // Work that does not use up memory must be counted here, or a template could repeat it without end.
  void spend(uint64_t steps) {
    steps_ += steps;
    if (steps_ > max_steps_) throw_limit("the template's work", max_steps_, "steps");
  }
  void spend_on_bytes(size_t bytes) { spend(bytes / 4); }

  // Counts levels of recursion for as long as it lives.
  class Descent {
   public:
    explicit Descent(Context& context, uint32_t levels = 1) : context_(context), levels_(levels) {
      if (context.depth_ + levels > kMaxDepth) throw_limit("the template's recursion", kMaxDepth, "levels");
      context.depth_ += levels;
    }
    Descent(const Descent&) = delete;
    Descent& operator=(const Descent&) = delete;
    ~Descent() { context_.depth_ -= levels_; }

   private:
    Context& context_;
    uint32_t levels_;
  };

  Heap& heap;
  std::tm time = {};

 private:
  uint64_t max_steps_;
  uint64_t steps_ = 0;
  uint32_t depth_ = 0;
};

struct Arguments {
  std::span<const Value> values;
  std::span<const Value> keywords;  // The names of the last values.

  std::span<const Value> positional() const { return values.first(values.size() - keywords.size()); }
  Value keyword_value(size_t index) const { return values.last(keywords.size())[index]; }

  // Matches the arguments to parameters as Python does. A parameter that is not given is absent. One whose
  // name is empty can only be given by position.
  template <size_t kCount>
  std::array<Value, kCount> bind(const std::string_view (&names)[kCount], size_t required = 0) const {
    std::array<Value, kCount> bound;
    bind(names, required, bound);
    return bound;
  }
  void expect_none() const {
    if (!values.empty()) bind({}, 0, {});
  }

  // Makes a copy that outlives the call.
  Arguments kept_in(Heap& heap) const { return {heap.copy_of(values), keywords}; }

 private:
  void bind(std::span<const std::string_view> names, size_t required, std::span<Value> bound) const;
};

// `self` is the value that a filter or a test is applied to, or a method's object.
using Builtin = Value (*)(Context& context, Value self, const Arguments& arguments);

// Fails because the value has the wrong type for the action, which reads like "iterate over".
[[noreturn]] void throw_wrong_type(std::string_view action, Value value);

// These check an argument's type.
std::string_view text_argument(Value value);
int64_t integer_argument(Value value);

inline bool is_none_or_absent(Value value) { return value.is(Kind::kNone) || !value.is_given(); }

}  // namespace dcp::jinja
