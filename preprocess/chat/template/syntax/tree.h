// A parsed template. The parser builds the tree, and the resolver then gives each variable a slot and each
// filter, test and method its function, so that rendering looks up no names but the keys of dicts.
#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "chat/template/builtins/operators.h"
#include "chat/template/builtins/registry.h"
#include "chat/template/heap.h"
#include "chat/template/value.h"

namespace dcp::jinja {

enum class LoopField : uint8_t {
  kNone,
  kIndex,
  kIndex0,
  kRevindex,
  kRevindex0,
  kFirst,
  kLast,
  kLength,
  kDepth,
  kDepth0,
  kPrevitem,
  kNextitem,
  kCycle,
  kChanged,
};

// Returns the attribute of `loop` that has this name, or kNone.
LoopField find_loop_field(std::string_view name);

struct Expression {
  // The comments say what the operands are.
  enum class Type : uint8_t {
    kConstant,
    kVariable,
    kCaptured,   // It has none. It stands for the text of the block that a filter is applied to.
    kAttribute,  // The object.
    kItem,       // The object and the key.
    kSlice,      // The object, start, stop and step.
    kList,
    kTuple,
    kDict,  // Keys and values in turn.
    kNot,
    kNegate,
    kPlus,
    kAnd,  // Two or more, as for the next three.
    kOr,
    kSum,
    kConcatenate,
    kArithmetic,   // Two.
    kCompare,      // Two or more. Each after the first holds the comparison that precedes it.
    kConditional,  // The value if true, the condition and the value if false.
    kCall,         // The function and the arguments.
    kMethodCall,   // The object and the arguments, as for the next two.
    kFilter,
    kTest,
  };

  // `f(*items)` and `f(**members)`.
  enum class Unpacking : uint8_t { kNone, kItems, kMembers };

  Type type = Type::kConstant;
  Arithmetic arithmetic = {};
  Comparison comparison = {};
  LoopField loop_field = LoopField::kNone;
  Unpacking unpacking = Unpacking::kNone;  // It is set on an argument.
  bool has_unpacked_arguments = false;
  uint32_t slot = 0;
  Value constant = {};
  std::vector<Expression> operands = {};
  std::string_view name = {};
  Builtin builtin = nullptr;         // It is null for a filter or a test that Jinja2 does not know either.
  const Method* method = nullptr;    // It is set if one of Python's types has an attribute of this name.
  std::vector<Value> keywords = {};  // The names of the last arguments.
  uint32_t line = 0;
  uint32_t steps = 1;   // The number of expressions in this tree.
  uint16_t height = 1;  // The number of levels in this tree.
  uint16_t depth = 0;   // The number of statements and expressions above this one in its macro.
};

// The variables that get a value when a scope is entered. Each is copied from an outer slot.
struct Scope {
  struct Copy {
    uint32_t to;
    uint32_t from;
  };
  std::vector<Copy> copies;
};

inline constexpr uint32_t kMaxParameters = 64;

// A loop whose body is one `if` may not need all its passes. shortcuts.h finds such loops.
struct LoopShortcut {
  // In `{% for m in messages %}{% if not ns.found %}...`, the guard does not depend on the item. Once it has
  // the value `stops_if`, no later pass does anything.
  const Expression* guard = nullptr;
  bool stops_if = false;
  // `{% for m in messages[i:] %}{% if m.role == 'user' %}{% set ns.found = true %}...` only asks whether any
  // item matches. Where the last match lies answers that for every i.
  bool is_search = false;
};

struct Statement;

struct Block {
  std::vector<Statement> statements;
  Scope scope;  // The blocks of an `if` have no scope of their own.
};

struct Statement {
  // The comments say what the expressions and the blocks are. A target is a variable, an attribute of a
  // namespace or a tuple of targets.
  enum class Type : uint8_t {
    kPrint,  // The value. Plain text is a constant.
    kIf,     // A condition for each block. One more block is the `else`.
    kFor,    // The target, the items, and perhaps the target again and a condition. The blocks are the body,
             // the `else`, and an empty one that holds the condition's scope.
    kSet,    // The target and the value.
    kSetBlock,     // The target and the filters.
    kFilterBlock,  // The filters.
    kWith,         // Targets and values in turn.
    kMacro,        // The macro's variable, its parameters, and the defaults of the last of them.
    kGeneration,
    kBreak,
    kContinue,
  };

  Type type = Type::kPrint;
  uint32_t line = 0;
  uint32_t steps = 1;  // The cost of the statement's own expressions and scopes.
  std::vector<Expression> expressions = {};
  std::vector<Block> blocks = {};
  uint32_t parameter_count = 0;
  // A macro's variables have the slots from `slot` up to `end_slot`. A loop's `loop` is in `slot`.
  uint32_t slot = 0;
  uint32_t end_slot = 0;
  uint32_t index = 0;  // The number of a macro among the macros, or of a search among the searches.
  LoopShortcut shortcut = {};
};

struct Program {
  Heap heap;  // It holds the template's text and constants.
  Block root;
  // Every variable of every scope has a slot of its own. These are the values before any variable is given.
  std::vector<Value> initial_slots;
  // The slots of the variables that the caller may give.
  std::unordered_map<std::string_view, uint32_t> inputs;
  std::unordered_set<std::string_view> mentioned;
  uint32_t macro_count = 0;
  uint32_t search_count = 0;
  bool has_generation_blocks = false;
};

}  // namespace dcp::jinja
