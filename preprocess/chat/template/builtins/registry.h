// The filters, tests, global functions and methods that a template can name. Each find function returns null
// for a name that Jinja2 does not know either. A name that Jinja2 knows and the engine refuses has an entry
// whose function is null.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

#include "chat/template/builtins/context.h"

namespace dcp::jinja {

struct NamedBuiltin {
  std::string_view name;
  Builtin function = nullptr;
};

const NamedBuiltin* find_filter(std::string_view name);
const NamedBuiltin* find_test(std::string_view name);
const NamedBuiltin* find_global(std::string_view name);
// The filters that walk over a sequence. find_filter includes them.
std::span<const NamedBuiltin> sequence_filters();

// An attribute of Python's own types. Even those that are refused matter, because an attribute hides a dict's
// key of the same name and because it counts as defined.
struct Method {
  std::string_view name;
  uint32_t kinds;  // It has one bit for each kind of value that has the attribute.
  Builtin function = nullptr;
  bool mutates = false;  // Jinja2's sandbox makes such a method undefined.

  bool belongs_to(Value value) const { return ((kinds >> static_cast<uint32_t>(value.kind())) & 1) != 0; }
};

const Method* find_method(std::string_view name);

// What a value of Kind::kMethod points to.
struct BoundMethod {
  const Method* method;
  Value self;
};

template <typename Entry>
const Entry* find_by_name(std::span<const Entry> entries, std::string_view name) {
  const auto found = std::ranges::find(entries, name, &Entry::name);
  return found == entries.end() ? nullptr : &*found;
}

}  // namespace dcp::jinja
