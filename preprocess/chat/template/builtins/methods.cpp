// The methods of Python's strings, lists and dicts.

#include <algorithm>
#include <format>
#include <optional>
#include <utility>

#include "chat/template/builtins/access.h"
#include "chat/template/builtins/formatting.h"
#include "chat/template/builtins/operators.h"
#include "chat/template/builtins/registry.h"
#include "chat/template/builtins/strings.h"
#include "chat/template/text.h"
#include "chat/template/unicode/characters.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp::jinja {
namespace {

// Markup's version of some methods escapes their arguments.
void refuse_markup(Value self, std::string_view method) {
  if (self.is(Kind::kMarkup))
    throw_unsupported(std::format("'{}' on a string that is marked as safe", method));
}

template <Side kSide>
Value method_strip(Context& context, Value self, const Arguments& arguments) {
  return strip(context, self, arguments.bind({""})[0], kSide);
}

template <Side kSide>
Value method_split(Context& context, Value self, const Arguments& arguments) {
  const auto [separator, max_splits] = arguments.bind({"sep", "maxsplit"});
  return split(context, self, separator, max_splits.is_given() ? integer_argument(max_splits) : -1, kSide);
}

Value method_splitlines(Context& context, Value self, const Arguments& arguments) {
  return split_lines(context, self, is_set(arguments.bind({"keepends"})[0]));
}

template <Side kSide>
Value method_partition(Context& context, Value self, const Arguments& arguments) {
  refuse_markup(self, "partition");
  const auto [separator] = arguments.bind({""}, 1);
  const size_t size = text_argument(separator).size();
  const auto parts = split(context, self, separator, 1, kSide).items();
  std::array<Value, 3> result = {Value::string(""), Value::string(""), Value::string("")};
  if (parts.size() == 2) {
    result = {parts[0], substring(context.heap, self, parts[0].size(), size).with_kind(separator.kind()),
              parts[1]};
  } else {
    result[kSide == Side::kLeft ? 0 : 2] = self;
  }
  return context.heap.list(result).with_kind(Kind::kTuple);
}

// Returns the part of the text that a search looks at, or nothing if it starts after its end.
std::optional<std::string_view> search_window(Context& context, std::string_view text, Value start,
                                              Value stop) {
  const int64_t first = is_none_or_absent(start) ? 0 : integer_argument(start);
  const size_t begin = byte_offset(context, text, first);
  const size_t end =
      is_none_or_absent(stop) ? text.size() : byte_offset(context, text, integer_argument(stop));
  if (begin > end || (begin == text.size() && std::cmp_greater(first, count_characters(context, text)))) {
    return std::nullopt;
  }
  return text.substr(begin, end - begin);
}

template <Side kSide>
bool has_affix(Context& context, std::string_view text, std::string_view affix) {
  context.spend(1 + affix.size() / 4);
  return kSide == Side::kLeft ? text.starts_with(affix) : text.ends_with(affix);
}

template <Side kSide>
Value method_has_affix(Context& context, Value self, const Arguments& arguments) {
  const auto [affixes, start, stop] = arguments.bind({"", "", ""}, 1);
  const auto window =
      arguments.values.size() == 1 ? self.text() : search_window(context, self.text(), start, stop);
  for (const Value affix : affixes.is(Kind::kTuple) ? affixes.items() : std::span(&affixes, 1)) {
    if (has_affix<kSide>(context, window.value_or(""), text_argument(affix)) && window)
      return Value::boolean(true);
  }
  return Value::boolean(false);
}

template <Side kSide>
Value method_remove_affix(Context& context, Value self, const Arguments& arguments) {
  const std::string_view affix = text_argument(arguments.bind({""}, 1)[0]);
  if (!has_affix<kSide>(context, self.text(), affix)) return self;
  return substring(context.heap, self, kSide == Side::kLeft ? affix.size() : 0, self.size() - affix.size());
}

template <Side kSide>
Value method_find(Context& context, Value self, const Arguments& arguments) {
  const auto [part, start, stop] = arguments.bind({"", "", ""}, 1);
  const std::string_view wanted = text_argument(part);
  const auto window = search_window(context, self.text(), start, stop);
  if (!window) return Value::integer(-1);
  const size_t at = (kSide == Side::kLeft ? find_text : find_last_text)(context, *window, wanted);
  if (at == std::string_view::npos) return Value::integer(-1);
  return Value::integer(
      static_cast<int64_t>(count_characters(context, {self.text().data(), window->data() + at})));
}

template <Side kSide>
Value method_index(Context& context, Value self, const Arguments& arguments) {
  if (self.is_text()) {
    const Value found = method_find<kSide>(context, self, arguments);
    if (found.as_integer() < 0) throw_failed("the substring was not found");
    return found;
  }
  const auto [wanted, start, stop] = arguments.bind({"", "", ""}, 1);
  if (start.is_given()) throw_unsupported("a list's 'index' with a start");
  for (uint32_t i = 0; i < self.size(); ++i) {
    if (equals_as_item(context, self.items()[i], wanted)) return Value::integer(i);
  }
  throw_failed("the item is not in the list");
}

Value method_count(Context& context, Value self, const Arguments& arguments) {
  if (!self.is_text()) {
    const auto [wanted] = arguments.bind({""}, 1);
    const auto matches = [&](Value item) { return equals_as_item(context, item, wanted); };
    return Value::integer(std::ranges::count_if(self.items(), matches));
  }
  const auto [part, start, stop] = arguments.bind({"", "", ""}, 1);
  const std::string_view wanted = text_argument(part);
  const auto window = search_window(context, self.text(), start, stop);
  if (!window) return Value::integer(0);
  if (wanted.empty()) return Value::integer(static_cast<int64_t>(count_characters(context, *window)) + 1);
  return Value::integer(split(context, Value::string(*window), part, -1, Side::kLeft).size() - 1);
}

Value method_replace(Context& context, Value self, const Arguments& arguments) {
  refuse_markup(self, "replace");
  const auto [old_text, new_text, count] = arguments.bind({"", "", ""}, 2);
  text_argument(old_text);
  text_argument(new_text);
  return replace(context, self, old_text, new_text, count.is_given() ? integer_argument(count) : -1);
}

Value method_join(Context& context, Value self, const Arguments& arguments) {
  refuse_markup(self, "join");
  TextBuilder out(context.heap);
  const auto items = items_of(context, arguments.bind({""}, 1)[0]);
  context.spend(items.size());
  for (const Value& item : items) {
    if (!item.is_text()) throw_wrong_type("join", item);
    if (&item != items.data()) out.append(self);
    out.append(item);
  }
  // Python may return an only item itself, and whether it does depends on the item's class.
  if (items.size() == 1) refuse_markup(items[0], "join");
  return out.finish();
}

template <Casing kCasing>
Value method_change_case(Context& context, Value self, const Arguments& arguments) {
  arguments.expect_none();
  return change_case(context, self, kCasing);
}

template <Casing kCasing>
Value method_is_in_case(Context& context, Value self, const Arguments& arguments) {
  arguments.expect_none();
  return Value::boolean(is_all_in_case(context, self.text(), kCasing));
}

template <Property... kProperties>
bool has_any_property(char32_t code) {
  return (has_property(code, kProperties) || ...);
}

template <bool (*kHolds)(char32_t)>
Value method_is_all(Context& context, Value self, const Arguments& arguments) {
  arguments.expect_none();
  context.spend(size_t{2} * self.size());
  bool holds = self.size() > 0;
  utf8::for_each(self.text(), [&](char32_t code, std::string_view) { holds = holds && kHolds(code); });
  return Value::boolean(holds);
}

Value method_get(Context& context, Value self, const Arguments& arguments) {
  const auto [key, otherwise] = arguments.bind({"", ""}, 1);
  const Value* value = look_up(context, self, key);
  return value != nullptr ? *value : otherwise.is_given() ? otherwise : Value::none();
}

template <Kind kKind>
Value method_view(Context& context, Value self, const Arguments& arguments) {
  arguments.expect_none();
  return view_of(context, self, kKind);
}

// A template cannot change a list or a dict, so a copy need not be made.
Value method_copy(Context&, Value self, const Arguments& arguments) {
  arguments.expect_none();
  return self;
}

template <typename... Kinds>
constexpr uint32_t bits_of(Kinds... kinds) {
  return ((1U << static_cast<uint32_t>(kinds)) | ...);
}

constexpr uint32_t kOfText = bits_of(Kind::kString, Kind::kMarkup);
constexpr uint32_t kOfSequence = kOfText | bits_of(Kind::kList, Kind::kTuple, Kind::kRange);
constexpr uint32_t kOfList = bits_of(Kind::kList);
constexpr uint32_t kOfDict = bits_of(Kind::kDict);
constexpr uint32_t kOfInteger = bits_of(Kind::kBool, Kind::kInteger, Kind::kBigInteger);
constexpr uint32_t kOfFloat = bits_of(Kind::kFloat);
constexpr uint32_t kOfView = bits_of(Kind::kKeysView, Kind::kValuesView, Kind::kItemsView);
constexpr uint32_t kOfIterator = bits_of(Kind::kIterator);

// These are all the public attributes of the types in Python 3.12, sorted by name.
constexpr Method kMethods[] = {
    {"append", kOfList, nullptr, true},
    {"as_integer_ratio", kOfInteger | kOfFloat},
    {"bit_count", kOfInteger},
    {"bit_length", kOfInteger},
    {"capitalize", kOfText, method_change_case<Casing::kCapitalized>},
    {"casefold", kOfText},
    {"center", kOfText},
    {"clear", kOfList | kOfDict, nullptr, true},
    {"close", kOfIterator},
    {"conjugate", kOfInteger | kOfFloat},
    {"copy", kOfList | kOfDict, method_copy},
    {"count", kOfSequence, method_count},
    {"denominator", kOfInteger},
    {"encode", kOfText},
    {"endswith", kOfText, method_has_affix<Side::kRight>},
    {"escape", bits_of(Kind::kMarkup)},
    {"expandtabs", kOfText},
    {"extend", kOfList, nullptr, true},
    {"find", kOfText, method_find<Side::kLeft>},
    {"format", kOfText, format_with_braces},
    {"format_map", kOfText},
    {"from_bytes", kOfInteger},
    {"fromhex", kOfFloat},
    {"fromkeys", kOfDict},
    {"get", kOfDict, method_get},
    {"gi_running", kOfIterator},
    {"gi_suspended", kOfIterator},
    {"gi_yieldfrom", kOfIterator},
    {"hex", kOfFloat},
    {"imag", kOfInteger | kOfFloat},
    {"index", kOfSequence, method_index<Side::kLeft>},
    {"insert", kOfList, nullptr, true},
    {"is_integer", kOfInteger | kOfFloat},
    {"isalnum", kOfText, method_is_all<has_any_property<Property::kAlpha, Property::kNumeric>>},
    {"isalpha", kOfText, method_is_all<has_any_property<Property::kAlpha>>},
    {"isascii", kOfText},
    {"isdecimal", kOfText, method_is_all<has_any_property<Property::kDecimal>>},
    {"isdigit", kOfText, method_is_all<has_any_property<Property::kDigit>>},
    {"isdisjoint", kOfView},
    {"isidentifier", kOfText},
    {"islower", kOfText, method_is_in_case<Casing::kLower>},
    {"isnumeric", kOfText, method_is_all<has_any_property<Property::kNumeric>>},
    {"isprintable", kOfText},
    {"isspace", kOfText, method_is_all<is_space>},
    {"istitle", kOfText},
    {"isupper", kOfText, method_is_in_case<Casing::kUpper>},
    {"items", kOfDict, method_view<Kind::kItemsView>},
    {"join", kOfText, method_join},
    {"keys", kOfDict, method_view<Kind::kKeysView>},
    {"ljust", kOfText},
    {"lower", kOfText, method_change_case<Casing::kLower>},
    {"lstrip", kOfText, method_strip<Side::kLeft>},
    {"maketrans", kOfText},
    {"mapping", kOfView},
    {"numerator", kOfInteger},
    {"partition", kOfText, method_partition<Side::kLeft>},
    {"pop", kOfList | kOfDict, nullptr, true},
    {"popitem", kOfDict, nullptr, true},
    {"real", kOfInteger | kOfFloat},
    {"remove", kOfList, nullptr, true},
    {"removeprefix", kOfText, method_remove_affix<Side::kLeft>},
    {"removesuffix", kOfText, method_remove_affix<Side::kRight>},
    {"replace", kOfText, method_replace},
    {"reverse", kOfList, nullptr, true},
    {"rfind", kOfText, method_find<Side::kRight>},
    {"rindex", kOfText, method_index<Side::kRight>},
    {"rjust", kOfText},
    {"rpartition", kOfText, method_partition<Side::kRight>},
    {"rsplit", kOfText, method_split<Side::kRight>},
    {"rstrip", kOfText, method_strip<Side::kRight>},
    {"send", kOfIterator},
    {"setdefault", kOfDict, nullptr, true},
    {"sort", kOfList, nullptr, true},
    {"split", kOfText, method_split<Side::kLeft>},
    {"splitlines", kOfText, method_splitlines},
    {"start", bits_of(Kind::kRange)},
    {"startswith", kOfText, method_has_affix<Side::kLeft>},
    {"step", bits_of(Kind::kRange)},
    {"stop", bits_of(Kind::kRange)},
    {"strip", kOfText, method_strip<Side::kBoth>},
    {"striptags", bits_of(Kind::kMarkup)},
    {"swapcase", kOfText},
    {"throw", kOfIterator},
    {"title", kOfText, method_change_case<Casing::kTitle>},
    {"to_bytes", kOfInteger},
    {"translate", kOfText},
    {"unescape", bits_of(Kind::kMarkup)},
    {"update", kOfDict, nullptr, true},
    {"upper", kOfText, method_change_case<Casing::kUpper>},
    {"values", kOfDict, method_view<Kind::kValuesView>},
    {"zfill", kOfText},
};
static_assert(std::ranges::is_sorted(kMethods, {}, &Method::name));

}  // namespace

const Method* find_method(std::string_view name) {
  const auto* found = std::ranges::lower_bound(kMethods, name, {}, &Method::name);
  return found != std::end(kMethods) && found->name == name ? found : nullptr;
}

}  // namespace dcp::jinja
