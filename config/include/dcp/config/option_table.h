// The table of options. Each row is bound to the field that receives its value, so the field's type is the
// option's type, and the field's initial value is the option's default. The rows are in config/options.
//
// A front end (the command line or Python) builds the table for its entry point, calls give() for each option
// that the user gave, and then calls store() and check().
//
// Thread safety: one thread at a time may use a table. Tables share nothing.
#pragma once

#include <concepts>
#include <deque>
#include <limits>
#include <optional>
#include <utility>

#include "dcp/config/option.h"
#include "dcp/config/row_sets.h"

namespace dcp::config {

struct OptionGroup {
  std::string title;
  EntryPoints entry_points = 0;
  std::string introduction;
};

class OptionTable {
 public:
  // `settings` must outlive the table.
  OptionTable(EntryPoint entry_point, Settings& settings, RowSet add_rows = add_all_rows);
  OptionTable(const OptionTable&) = delete;
  OptionTable& operator=(const OptionTable&) = delete;

  // Starts a heading. The rows that follow are taken by `entry_points`.
  void group(std::string title, EntryPoints entry_points, std::string introduction = "");

  // `usage` is the flag, followed by a name for its value unless the value is a number: "--svg FILE". The
  // field is a bool, a number, a string, or an optional or a vector of those. A switch inverts its field, so
  // the field of a --no-... flag starts as true. `help` is in whole sentences, and does not mention the
  // default.
  template <typename Field>
  Option& add(std::string_view usage, Field& field, std::string help);
  // Adds a row whose field is an enumeration. `names` has the name of each value, in order.
  template <typename Enum>
  Option& add_enum(std::string_view flag, Enum& field, Words names, std::string help);
  // Adds a row whose value needs code of its own. `use` may throw UsageError.
  Option& add_parsed(std::string_view usage, std::function<void(const Option&, const std::string&)> use,
                     std::string help);
  // Adds a row without a field, whose value is checked and dropped. A rule may still ask whether it was
  // given.
  Option& add_unstored(std::string_view usage, std::string help);
  // Both add Megatron flags that dcp does not implement.
  void ignore(EntryPoints entry_points, const Words& flags);
  void refuse(EntryPoints entry_points, const Words& flags, const std::string& reason);

  EntryPoint entry_point() const { return entry_point_; }
  const std::vector<OptionGroup>& groups() const { return groups_; }
  const std::deque<Option>& all_rows() const { return rows_; }
  // The rows that this entry point takes.
  std::vector<const Option*> options() const;
  // Returns null unless this entry point takes an option with that name or alias.
  const Option* find(std::string_view name) const;

  // The three steps of parsing. Each throws UsageError.
  void give(const Option& option, Words words);
  void store() const;  // Writes the given values into their fields.
  void check() const;  // Checks the rows' required(), needs() and excludes().
  bool is_given(std::string_view name) const { return given_(name); }

 private:
  template <typename Field>
  struct Element : std::type_identity<Field> {};
  template <typename Value>
  struct Element<std::optional<Value>> : std::type_identity<Value> {};
  template <typename Value>
  struct Element<std::vector<Value>> : std::type_identity<Value> {};

  Option& add_row(std::string_view usage, Option::Type type, std::string help);
  static std::string text_of(const std::string& value) { return value; }
  static std::string text_of(double value);
  static std::string text_of(std::integral auto value) { return std::to_string(value); }

  template <typename Value>
  static Value parse(const Option& option, const std::string& word) {
    if constexpr (std::integral<Value>) {
      return static_cast<Value>(parse_integer(option, word));
    } else if constexpr (std::floating_point<Value>) {
      return parse_number(option, word);
    } else {
      return word;
    }
  }

  EntryPoint entry_point_;
  GivenOptions& given_;
  std::vector<OptionGroup> groups_;
  std::deque<Option> rows_;  // A deque keeps references to its rows valid as it grows.
  std::map<const Option*, Words> values_;
};

template <typename Field>
Option& OptionTable::add(std::string_view usage, Field& field, std::string help) {
  using enum Option::Type;
  using Value = Element<Field>::type;
  constexpr bool kIsSwitch = std::same_as<Field, bool>;
  const auto type = kIsSwitch                    ? kSwitch
                    : std::integral<Value>       ? kInteger
                    : std::floating_point<Value> ? kNumber
                                                 : kText;
  Option& row = add_row(usage, type, std::move(help));
  if constexpr (kIsSwitch) {
    row.store = [&field, value = !field](const Option&, const Words&) { field = value; };
  } else if constexpr (std::same_as<Field, std::vector<Value>>) {
    row.is_list = true;
    for (const Value& value : field)
      row.default_text += (row.default_text.empty() ? "" : " ") + text_of(value);
    row.store = [&field](const Option& option, const Words& words) {
      field.clear();
      for (const std::string& word : words) field.push_back(parse<Value>(option, word));
    };
  } else {
    if constexpr (std::same_as<Field, Value>) row.default_text = text_of(field);
    row.store = [&field](const Option& option, const Words& words) {
      field = parse<Value>(option, words.back());
    };
  }
  if constexpr (std::integral<Value> && !kIsSwitch) {
    using Limits = std::numeric_limits<Value>;
    row.range(Limits::min(), std::in_range<std::int64_t>(Limits::max()) ? Limits::max() : INT64_MAX);
  }
  return row;
}

template <typename Enum>
Option& OptionTable::add_enum(std::string_view flag, Enum& field, Words names, std::string help) {
  const auto use = [&field](const Option& option, const std::string& word) {
    field = static_cast<Enum>(parse_choice(option, word));
  };
  Option& row = add_parsed(flag, use, std::move(help));
  row.default_is(names.at(static_cast<std::size_t>(field)));
  return row.one_of(std::move(names));
}

}  // namespace dcp::config
