// Jinja's filters on sequences. Those that are generators in Jinja2 are lazy here too, and check their
// arguments only when the first item is asked for. Templates depend on that: `tools | selectattr(...)` is
// true even if it selects nothing, and it does not fail if `tools` is None.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <format>
#include <ranges>

#include "chat/template/builtins/access.h"
#include "chat/template/builtins/operators.h"
#include "chat/template/builtins/printing.h"
#include "chat/template/builtins/registry.h"
#include "chat/template/builtins/strings.h"

namespace dcp::jinja {
namespace {

// Reads the `attribute` argument of a filter from an item. It may be a path such as "function.name" or
// "calls.0".
class AttributePath {
 public:
  AttributePath() = default;

  AttributePath(Context& context, Value attribute) {
    if (is_none_or_absent(attribute)) return;
    const auto parts = attribute.is_text()
                           ? split(context, attribute, Value::string("."), -1, Side::kLeft).items()
                           : std::span<const Value>(&attribute, 1);
    const std::span keys = context.heap.copy_of(parts);
    for (Value& key : keys) key = attribute.is_text() ? as_index(key) : key;
    keys_ = keys;
  }

  Value read(Context& context, Value item, Value otherwise = Value::absent()) const {
    context.spend(1 + keys_.size());
    for (const Value key : keys_) {
      item = get_item(context, item, key);
      if (item.is(Kind::kUndefined) && !is_none_or_absent(otherwise)) item = otherwise;
    }
    return item;
  }

  // Reads a key to sort or compare by.
  Value read_key(Context& context, Value item, Value is_case_sensitive) const {
    const Value key = read(context, item);
    if (key.is(Kind::kFloat) && std::isnan(key.as_real())) throw_unsupported("sorting or comparing by NaN");
    return key.is_text() && !is_set(is_case_sensitive) ? change_case(context, key, Casing::kLower) : key;
  }

 private:
  static Value as_index(Value part) {
    const std::string_view text = part.text();
    if (std::ranges::any_of(text, [](char byte) { return (byte & 0x80) != 0; })) {
      throw_unsupported("an attribute's name outside ASCII");
    }
    if (text.empty() || text.find_first_not_of("0123456789") != std::string_view::npos) return part;
    int64_t index = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), index).ec != std::errc()) {
      throw_unsupported("an index that does not fit 64 bits");
    }
    return Value::integer(index);
  }

  std::span<const Value> keys_;
};

// A filter or a test that another filter is given by name, followed by its arguments.
struct NamedCall {
  Builtin function = nullptr;
  Arguments arguments;

  static NamedCall of(const Arguments& given, size_t at, bool is_filter) {
    const std::string_view name = text_argument(given.values[at]);
    const std::string_view type = is_filter ? "filter" : "test";
    const NamedBuiltin* builtin = is_filter ? find_filter(name) : find_test(name);
    if (builtin == nullptr) throw_failed(std::format("there is no {} named '{}'", type, name));
    if (builtin->function == nullptr) throw_unsupported(std::format("the {} '{}'", type, name));
    return {builtin->function, {given.values.subspan(at + 1), given.keywords}};
  }
};

Value filter_map(Context& outer, Value self, const Arguments& given) {
  const Arguments arguments = given.kept_in(outer.heap);
  return make_iterator(
      outer.heap, [=, cursor = Cursor(self), is_started = false, path = AttributePath(), otherwise = Value(),
                   call = NamedCall()](Context& context, Value& item) mutable {
        if (!is_true(self)) return false;
        const bool reads_attribute = arguments.positional().empty();
        if (!is_started && reads_attribute) {
          const auto [attribute, fallback] = arguments.bind({"attribute", "default"}, 1);
          path = AttributePath(context, attribute);
          otherwise = fallback;
        }
        is_started = true;
        if (!cursor.next(context, item)) return false;
        if (!reads_attribute && call.function == nullptr) call = NamedCall::of(arguments, 0, true);
        item = path.read(context, item, otherwise);
        if (!reads_attribute) item = call.function(context, item, call.arguments);
        return true;
      });
}

template <bool kKeepsMatches, bool kReadsAttribute>
Value filter_select(Context& outer, Value self, const Arguments& given) {
  static constexpr size_t kTestAt = kReadsAttribute ? 1 : 0;
  const Arguments arguments = given.kept_in(outer.heap);
  return make_iterator(outer.heap, [=, cursor = Cursor(self), is_started = false, path = AttributePath(),
                                    test = NamedCall()](Context& context, Value& item) mutable {
    if (!is_true(self)) return false;
    if (!is_started && kReadsAttribute) {
      if (arguments.positional().empty()) throw_failed("the filter needs the name of an attribute");
      path = AttributePath(context, arguments.values[0]);
    }
    is_started = true;
    const bool has_test = arguments.positional().size() > kTestAt;
    while (cursor.next(context, item)) {
      if (has_test && test.function == nullptr) test = NamedCall::of(arguments, kTestAt, false);
      const Value tested = path.read(context, item);
      if (is_true(has_test ? test.function(context, tested, test.arguments) : tested) == kKeepsMatches)
        return true;
    }
    return false;
  });
}

Value filter_unique(Context& outer, Value self, const Arguments& arguments) {
  const auto [is_case_sensitive, attribute] = arguments.bind({"case_sensitive", "attribute"});
  return make_iterator(outer.heap, [cursor = Cursor(self), path = AttributePath(outer, attribute),
                                    is_exact = is_case_sensitive,
                                    seen = HeapVector<Value>()](Context& context, Value& item) mutable {
    while (cursor.next(context, item)) {
      const Value key = path.read_key(context, item, is_exact);
      check_hashable(key);
      if (compare(context, Comparison::kIn, key, sequence_of(seen.span()))) continue;
      seen.push_back(context.heap, key);
      return true;
    }
    return false;
  });
}

Value filter_items(Context& outer, Value self, const Arguments& arguments) {
  arguments.expect_none();
  const Value items = self.is(Kind::kDict) ? view_of(outer, self, Kind::kItemsView) : Value();
  return make_iterator(outer.heap, [self, cursor = Cursor(items)](Context& context, Value& item) mutable {
    if (!self.is(Kind::kDict) && !self.is(Kind::kUndefined)) throw_wrong_type("take the items of", self);
    return cursor.next(context, item);
  });
}

Value filter_list(Context& context, Value self, const Arguments& arguments) {
  arguments.expect_none();
  return self.is(Kind::kList) ? self : sequence_of(items_of(context, self));
}

Value filter_length(Context& context, Value self, const Arguments& arguments) {
  arguments.expect_none();
  return Value::integer(static_cast<int64_t>(length_of(context, self)));
}

Value filter_first(Context& context, Value self, const Arguments& arguments) {
  arguments.expect_none();
  Value item;
  return Cursor(self).next(context, item) ? item : Value();
}

Value filter_last(Context& context, Value self, const Arguments& arguments) {
  arguments.expect_none();
  if (self.is(Kind::kIterator)) throw_wrong_type("take the last item of", self);
  if (self.is_text()) return get_item(context, self, Value::integer(-1));
  const auto items = items_of(context, self);
  return items.empty() ? Value() : items.back();
}

Value filter_reverse(Context& context, Value self, const Arguments& arguments) {
  arguments.expect_none();
  const Value backwards = Value::integer(-1);
  if (self.is_text()) return get_slice(context, self, Value::none(), Value::none(), backwards);
  const auto items = items_of(context, self);
  if (self.is(Kind::kIterator))
    return get_slice(context, sequence_of(items), Value::none(), Value::none(), backwards);
  return make_iterator(context.heap, [items, left = items.size()](Context&, Value& item) mutable {
    if (left == 0) return false;
    item = items[--left];
    return true;
  });
}

Value filter_join(Context& context, Value self, const Arguments& arguments) {
  const auto [given_separator, attribute] = arguments.bind({"d", "attribute"});
  const Value separator = given_separator.is_given() ? to_text(context, given_separator) : Value::string("");
  const AttributePath path(context, attribute);
  TextBuilder out(context.heap);
  Cursor cursor(self);
  bool is_first = true;
  for (Value item; cursor.next(context, item); is_first = false) {
    if (!is_first) out.append(separator);
    write_text(context, out, path.read(context, item));
  }
  return out.finish();
}

Value filter_sum(Context& context, Value self, const Arguments& arguments) {
  const auto [attribute, start] = arguments.bind({"attribute", "start"});
  const AttributePath path(context, attribute);
  Value sum = start.is_given() ? start : Value::integer(0);
  if (sum.is_text()) throw_failed("'sum' cannot add strings");
  Cursor cursor(self);
  for (Value item; cursor.next(context, item);) {
    sum = add(context, sum, path.read(context, item));
    // Python changed how it rounds such sums in version 3.12.
    if (sum.is(Kind::kFloat)) throw_unsupported("the filter 'sum' on floats");
  }
  return sum;
}

template <Comparison kBeats>
Value filter_extreme(Context& context, Value self, const Arguments& arguments) {
  const auto [is_case_sensitive, attribute] = arguments.bind({"case_sensitive", "attribute"});
  const AttributePath path(context, attribute);
  Member best = {Value::absent(), Value()};
  Cursor cursor(self);
  for (Value item; cursor.next(context, item);) {
    const Value key = path.read_key(context, item, is_case_sensitive);
    if (!best.key.is_given() || compare(context, kBeats, key, best.key)) best = {key, item};
  }
  return best.value;
}

template <typename KeyOf>
Value sorted(Context& context, std::span<const Value> items, Value is_reversed, KeyOf key_of) {
  const Comparison order = is_set(is_reversed) ? Comparison::kGreater : Comparison::kLess;
  HeapVector<Member> keyed;
  for (const Value item : items) keyed.push_back(context.heap, {key_of(item), item});
  const auto precedes = [&](Value a, Value b) {
    context.spend(1);
    // A NaN inside a key would make the order depend on the sorting algorithm.
    if (compare(context, order, a, b)) return true;
    if (compare(context, order, b, a) || equals(context, a, b)) return false;
    throw_unsupported("sorting or comparing by NaN");
  };
  std::ranges::stable_sort(keyed.span(), precedes, &Member::key);
  HeapVector<Value> result;
  for (const Member& member : keyed.span()) result.push_back(context.heap, member.value);
  return sequence_of(result.span());
}

Value filter_sort(Context& context, Value self, const Arguments& arguments) {
  const auto [is_reversed, is_case_sensitive, attribute] =
      arguments.bind({"reverse", "case_sensitive", "attribute"});
  HeapVector<AttributePath> paths;
  for (const Value name : attribute.is_text()
                              ? split(context, attribute, Value::string(","), -1, Side::kLeft).items()
                              : std::span(&attribute, 1)) {
    paths.push_back(context.heap, AttributePath(context, name));
  }
  return sorted(context, items_of(context, self), is_reversed, [&](Value item) {
    HeapVector<Value> keys;
    for (const auto& path : paths.span())
      keys.push_back(context.heap, path.read_key(context, item, is_case_sensitive));
    return sequence_of(keys.span());
  });
}

Value filter_dictsort(Context& context, Value self, const Arguments& arguments) {
  const auto [is_case_sensitive, by, is_reversed] = arguments.bind({"case_sensitive", "by", "reverse"});
  const std::string_view part = by.is_given() ? text_argument(by) : "key";
  if (part != "key" && part != "value") throw_failed("'dictsort' sorts by 'key' or by 'value'");
  if (!self.is(Kind::kDict)) throw_wrong_type("take the items of", self);
  const AttributePath path(context, Value::integer(part == "key" ? 0 : 1));
  return sorted(context, view_of(context, self, Kind::kItemsView).items(), is_reversed,
                [&](Value item) { return path.read_key(context, item, is_case_sensitive); });
}

constexpr NamedBuiltin kSequenceFilters[] = {
    {"count", filter_length},
    {"dictsort", filter_dictsort},
    {"first", filter_first},
    {"items", filter_items},
    {"join", filter_join},
    {"last", filter_last},
    {"length", filter_length},
    {"list", filter_list},
    {"map", filter_map},
    {"max", filter_extreme<Comparison::kGreater>},
    {"min", filter_extreme<Comparison::kLess>},
    {"reject", filter_select<false, false>},
    {"rejectattr", filter_select<false, true>},
    {"reverse", filter_reverse},
    {"select", filter_select<true, false>},
    {"selectattr", filter_select<true, true>},
    {"sort", filter_sort},
    {"sum", filter_sum},
    {"unique", filter_unique},
};

}  // namespace

std::span<const NamedBuiltin> sequence_filters() { return kSequenceFilters; }

}  // namespace dcp::jinja
