#include "chat/template/value.h"

#include <array>

namespace dcp::jinja {

std::string_view type_name(Value value) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"Undefined", "NoneType",    "bool",  "int",       "float",       "int",        "str",   "Markup",
       "dict",      "list",        "tuple", "dict_keys", "dict_values", "dict_items", "range", "generator",
       "Namespace", "LoopContext", "Macro", "function",  "method",      "absent"});
  static_assert(kNames.size() == static_cast<size_t>(Kind::kAbsent) + 1);
  return kNames[static_cast<size_t>(value.kind())];
}

}  // namespace dcp::jinja
