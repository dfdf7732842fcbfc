#include "chat/template/builtins/access.h"

#include <algorithm>
#include <format>

#include "chat/template/builtins/strings.h"
#include "chat/template/text.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp::jinja {
namespace {

Value item_at(Value sequence, size_t index) {
  if (sequence.has_items()) return sequence.items()[index];
  const Progression& range = *sequence.as<Progression>();
  return Value::integer(range.start + range.step * static_cast<int64_t>(index));
}

Value python_attribute(Context& context, Value object, std::string_view name, const Method* method) {
  if (method != nullptr && method->belongs_to(object)) {
    if (method->mutates) return Value::undefined(name);
    // Only strings, lists and dicts have nothing but methods among their attributes.
    if (object.is_text() || object.is_list_or_tuple() || object.is(Kind::kDict)) {
      return Value::object(Kind::kMethod, context.heap.make(BoundMethod{method, object}));
    }
  } else if (object.is(Kind::kNamespace)) {
    const Value* value = object.as<Namespace>()->find(context, name);
    return value != nullptr ? *value : Value::undefined(name);
  } else if (object.is(Kind::kUndefined)) {
    throw_wrong_type(std::format("read '{}' of", name), object);
  } else if (object.kind() < Kind::kLoop ||
             (object.is(Kind::kMethod) && object.as<BoundMethod>()->method->kinds != 0)) {
    // In `schema.items.type`, `items` is the dict's method, which has no attributes. (A joiner has some.)
    return Value::undefined(name);
  }
  throw_unsupported(std::format("the attribute '{}' of a value of type {}", name, type_name(object)));
}

Value character_at(Context& context, Value string, int64_t index) {
  const std::string_view text = string.text();
  const size_t begin = byte_offset(context, text, index);
  // An index before the start gives offset 0, as the index of the first character does.
  const bool is_before_start =
      begin == 0 && index < 0 && index < -static_cast<int64_t>(length_of(context, string));
  if (begin == text.size() || is_before_start) return {};
  return substring(context.heap, string, begin, utf8::decode(&text[begin]).size);
}

// The positions that a slice selects from a sequence.
struct Selection {
  int64_t first;
  int64_t count;
};

Selection select_positions(int64_t size, Value start, Value stop, int64_t step) {
  const int64_t low = step < 0 ? -1 : 0;
  const int64_t high = size + low;
  const auto place = [&](Value bound, int64_t otherwise) {
    if (bound.is(Kind::kNone)) return otherwise;
    const int64_t index = integer_argument(bound);
    return std::clamp(index < 0 ? index + size : index, low, high);
  };
  const int64_t first = place(start, step < 0 ? high : low);
  const int64_t end = place(stop, step < 0 ? low : high);
  const int64_t distance = step < 0 ? first - end : end - first;
  return {first, distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0};
}

Value slice_text(Context& context, Value string, Value start, Value stop, int64_t step) {
  const std::string_view text = string.text();
  if (step == 1) {
    const size_t begin = start.is(Kind::kNone) ? 0 : byte_offset(context, text, integer_argument(start));
    const size_t end =
        stop.is(Kind::kNone) ? text.size() : byte_offset(context, text, integer_argument(stop));
    return substring(context.heap, string, begin, std::max(begin, end) - begin);
  }
  const auto characters = items_of(context, string);
  const auto [first, count] = select_positions(static_cast<int64_t>(characters.size()), start, stop, step);
  TextBuilder result(context.heap);
  for (int64_t i = 0; i < count; ++i) result.append(characters[first + i * step]);
  return result.finish().with_kind(string.kind());
}

}  // namespace

void Namespace::set(Context& context, std::string_view name, Value value) {
  if (Value* existing = find(context, name)) {
    *existing = value;
    return;
  }
  if (name.starts_with('_')) throw_failed(std::format("a namespace cannot have the attribute '{}'", name));
  attributes_.push_back(context.heap, {name, value});
}

bool is_iterable(Value value) {
  return value.is(Kind::kUndefined) || (value.kind() >= Kind::kString && value.kind() <= Kind::kIterator);
}

bool Cursor::next_of_other(Context& context, Value& item) {
  context.spend(1);
  if (source_.is(Kind::kIterator)) return source_.as<Iterator>()->next(context, item);
  if (!is_iterable(source_)) throw_wrong_type("iterate over", source_);
  if (source_.is(Kind::kUndefined) || at_ == source_.size()) return false;
  if (source_.is_text()) {
    item = substring(context.heap, source_, at_, utf8::decode(&source_.text()[at_]).size)
               .with_kind(Kind::kString);
    at_ += item.size();
  } else {
    item = source_.is(Kind::kDict) ? source_.members()[at_].key : item_at(source_, at_);
    ++at_;
  }
  return true;
}

std::span<const Value> items_of(Context& context, Value iterable) {
  if (iterable.has_items()) return iterable.items();
  HeapVector<Value> items;
  Cursor cursor(iterable);
  for (Value item; cursor.next(context, item);) items.push_back(context.heap, item);
  return items.span();
}

Value view_of(Context& context, Value dict, Kind kind) {
  auto* items = context.heap.allocate<Value>(dict.size());
  for (Value* item = items; const auto& [key, value] : dict.members()) {
    std::construct_at(item++, kind == Kind::kKeysView ? key
                              : kind == Kind::kValuesView
                                  ? value
                                  : context.heap.list(std::array{key, value}).with_kind(Kind::kTuple));
  }
  return sequence_of({items, dict.size()}, kind);
}

size_t length_of(Context& context, Value value) {
  if (value.is_text()) return count_characters(context, value.text());
  if (value.is(Kind::kUndefined)) return 0;
  if (!is_iterable(value) || value.is(Kind::kIterator)) throw_wrong_type("take the length of", value);
  return value.size();
}

void check_hashable(Value key) {
  if (key.is(Kind::kList) || key.is(Kind::kDict)) throw_wrong_type("make a key of", key);
  if (key.kind() > Kind::kList) throw_unsupported(std::format("a key of type {}", type_name(key)));
}

const Value* look_up(Context& context, Value dict, Value key) {
  if (key.is_text()) {
    context.spend_on_bytes(key.size());
    return find_member(dict, key.text());
  }
  check_hashable(key);
  return key.is(Kind::kUndefined) ? nullptr : find_member(dict, key);
}

Value get_attribute(Context& context, Value object, std::string_view name, const Method* method) {
  if (object.is(Kind::kDict) && (method == nullptr || !method->belongs_to(object))) {
    const Value* value = find_member(object, name);
    return value != nullptr ? *value : Value::undefined(name);
  }
  return python_attribute(context, object, name, method);
}

Value get_item(Context& context, Value object, Value key) {
  if (object.is(Kind::kDict)) {
    const bool is_hashable = !key.is(Kind::kList) && !key.is(Kind::kDict);
    if (const Value* value = is_hashable ? look_up(context, object, key) : nullptr) return *value;
  } else if (key.is_integral() && (object.is_list_or_tuple() || object.is(Kind::kRange))) {
    const int64_t index = key.as_integer() + (key.as_integer() < 0 ? object.size() : 0);
    return index >= 0 && index < object.size() ? item_at(object, index) : Value();
  } else if (key.is_integral() && object.is_text()) {
    return character_at(context, object, key.as_integer());
  }
  if (key.is_text()) {
    context.spend_on_bytes(key.size());
    return python_attribute(context, object, key.text(), find_method(key.text()));
  }
  if (object.is(Kind::kUndefined)) throw_wrong_type("read an item of", object);
  return {};
}

Value get_slice(Context& context, Value object, Value start, Value stop, Value step) {
  // No sequence is longer than this, and the bound keeps the arithmetic below from overflowing.
  constexpr int64_t kMaxStep = int64_t{1} << 32;
  const int64_t stride = step.is(Kind::kNone) ? 1 : std::clamp(integer_argument(step), -kMaxStep, kMaxStep);
  if (stride == 0) throw_failed("a slice's step cannot be zero");
  if (object.is_text()) return slice_text(context, object, start, stop, stride);
  if (!object.is_list_or_tuple() && !object.is(Kind::kRange)) throw_wrong_type("slice", object);
  const auto [first, count] = select_positions(object.size(), start, stop, stride);
  if (object.is(Kind::kRange)) {
    const Progression part = {count > 0 ? item_at(object, first).as_integer() : 0,
                              count > 1 ? object.as<Progression>()->step * stride : 1};
    return Value::object(Kind::kRange, context.heap.make(part), count);
  }
  if (stride == 1) return sequence_of(object.items().subspan(first, count), object.kind());
  const std::span items(context.heap.allocate<Value>(count), count);
  for (int64_t i = 0; i < count; ++i) std::construct_at(&items[i], object.items()[first + i * stride]);
  return sequence_of(items, object.kind());
}

}  // namespace dcp::jinja
