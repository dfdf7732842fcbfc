// Reading attributes, items and slices as Jinja2's sandbox does, and walking over sequences.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "chat/template/builtins/context.h"
#include "chat/template/builtins/registry.h"

namespace dcp::jinja {

// What a value of Kind::kNamespace points to. It is the only thing that a template can change.
class Namespace {
 public:
  Value* find(Context& context, std::string_view name) const {
    context.spend(attributes_.size() / 4);
    for (Attribute& attribute : attributes_.span()) {
      if (is_same_text(attribute.name, name)) return &attribute.value;
    }
    return nullptr;
  }
  void set(Context& context, std::string_view name, Value value);

 private:
  struct Attribute {
    std::string_view name;
    Value value;
  };
  HeapVector<Attribute> attributes_;
};

// What a value of Kind::kRange points to. The value holds the length.
struct Progression {
  int64_t start;
  int64_t step;
};

// What a value of Kind::kIterator points to. Like a generator in Python, it is lazy and can be read only
// once.
class Iterator {
 public:
  virtual bool next(Context& context, Value& item) = 0;

 protected:
  ~Iterator() = default;
};

// Makes an iterator of a function with the signature of Iterator::next, which may have state.
template <typename Next>
Value make_iterator(Heap& heap, Next next) {
  struct Adapter final : Iterator {
    explicit Adapter(Next function) : produce(function) {}
    bool next(Context& context, Value& item) override {
      const Context::Descent descent(context, 4);
      if (std::exchange(is_running, true)) throw_failed("a generator cannot read itself");
      const bool has_item = produce(context, item);
      is_running = false;
      return has_item;
    }
    Next produce;
    bool is_running = false;
  };
  return Value::object(Kind::kIterator, static_cast<Iterator*>(heap.make(Adapter(next))));
}

bool is_iterable(Value value);

// Walks over anything that a `for` loop can. An undefined value has no items.
class Cursor {
 public:
  explicit Cursor(Value iterable) : source_(iterable) {}

  bool next(Context& context, Value& item) {
    if (!source_.has_items()) return next_of_other(context, item);
    if (at_ == source_.size()) return false;
    item = source_.items()[at_++];
    return true;
  }

 private:
  bool next_of_other(Context& context, Value& item);

  Value source_;
  uint32_t at_ = 0;
};

// Returns all the items of an iterable. They are copied only if it is not a list already.
std::span<const Value> items_of(Context& context, Value iterable);
// Returns a dict's keys, values or items, according to the kind.
Value view_of(Context& context, Value dict, Kind kind);
size_t length_of(Context& context, Value value);

// Fails for what Python cannot use as a key.
void check_hashable(Value key);
// Returns null if the dict lacks the key.
const Value* look_up(Context& context, Value dict, Value key);

// `object.name` prefers Python's attribute to a dict's key, and `object[key]` prefers the key. The method is
// what find_method gives for the name.
Value get_attribute(Context& context, Value object, std::string_view name, const Method* method);
Value get_item(Context& context, Value object, Value key);
// A bound that is left out is None.
Value get_slice(Context& context, Value object, Value start, Value stop, Value step);

}  // namespace dcp::jinja
