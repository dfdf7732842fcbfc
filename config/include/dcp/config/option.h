// One row of the table of options. A row is named by its flag, such as "--seq-length". Python's keyword is
// the same name with underscores.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/config/entry_point.h"

namespace dcp::config {

// An option's value as text. A switch has no words, and a list has one word for each element.
using Words = std::vector<std::string>;

struct Option {
  enum class Type {
    kSwitch,
    kInteger,
    kNumber,
    kText,
    kIgnored,  // A Megatron flag that does not change the data. It is accepted with any values.
    kRefused,  // A Megatron flag that changes the data in a way that dcp lacks. `help` gives the reason.
  };

  // Each of these refines the row and returns it, so that calls can be chained.
  Option& alias(std::string other_name);
  Option& only(EntryPoints takers);    // Replaces the entry points of the row's group.
  Option& hidden();                    // Leaves the row out of --help. The reference lists it if it has help.
  Option& required();                  // A command fails without it.
  Option& accumulates();               // A repeated flag adds to the list. By default the last use counts.
  Option& if_bare(std::string value);  // Makes the value optional. The flag alone then means `value`.
  Option& one_of(Words allowed);
  Option& range(std::int64_t least, std::int64_t most);
  Option& needs(std::string other);
  Option& excludes(const Words& others);
  Option& default_is(std::string text);         // Replaces the field's initial value in the help.
  Option& python_type(std::string annotation);  // Replaces the annotation that follows from the field's type.

  const std::string& name() const { return names.front(); }
  bool is_positional() const { return !name().starts_with('-'); }
  bool is_implemented() const { return type != Type::kIgnored && type != Type::kRefused; }

  Words names;
  Type type = Type::kText;
  bool is_list = false;
  std::string value_name;  // Such as FILE. For JSON, Python also takes a dict or a list.
  std::string default_text;
  std::string help;
  std::string group;
  EntryPoints entry_points = 0;
  bool is_hidden = false;
  bool is_required = false;
  bool is_accumulating = false;
  std::string bare_value;
  Words choices;
  std::int64_t min = INT64_MIN;
  std::int64_t max = INT64_MAX;
  Words needed;
  Words excluded;
  std::string python_annotation;
  // Converts the words and writes the row's field. It throws UsageError for a wrong value.
  std::function<void(const Option&, const Words&)> store;
};

// Tells whether the user gave an option, for rules that treat a given value and the default differently.
class GivenOptions {
 public:
  // `name` is the first name of a row. Any other name is a mistake in dcp, and throws std::logic_error.
  bool operator()(std::string_view name) const;

 private:
  friend class OptionTable;
  std::map<std::string, bool, std::less<>> is_given_;
};

// These read one word of an option's value, and throw UsageError if it is wrong.
// An integer is decimal and may have underscores, as in Python, so "0_010" is ten.
std::int64_t parse_integer(const Option& option, std::string_view word);
double parse_number(const Option& option, std::string_view word);
// Bytes with an optional unit: 2GB is 2 * 1000^3, and 2GiB is 2 * 1024^3.
std::uint64_t parse_size(const Option& option, std::string_view word);
// Returns the word's index in the option's choices.
std::size_t parse_choice(const Option& option, std::string_view word);

}  // namespace dcp::config
