#include "dcp/config/option_table.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "dcp/config/settings.h"
#include "dcp/error.h"
#include "dcp/internal/float_text.h"

namespace dcp::config {
namespace {

// A list of integers may also be written with commas, as in "100,200".
Words split_at_commas(const Words& words) {
  Words parts;
  for (const std::string& word : words) {
    for (const auto part : word | std::views::split(',')) {
      if (!part.empty()) parts.emplace_back(std::string_view(part));
    }
  }
  return parts;
}

}  // namespace

OptionTable::OptionTable(EntryPoint entry_point, Settings& settings, RowSet add_rows)
    : entry_point_(entry_point), given_(settings.given) {
  settings.entry_point = entry_point;
  add_rows(*this, settings);
}

void OptionTable::group(std::string title, EntryPoints entry_points, std::string introduction) {
  groups_.push_back({std::move(title), entry_points, std::move(introduction)});
}

Option& OptionTable::add_row(std::string_view usage, Option::Type type, std::string help) {
  using enum Option::Type;
  const std::size_t space = usage.find(' ');
  Option& row = rows_.emplace_back();
  row.names.emplace_back(usage.substr(0, space));
  row.type = type;
  row.value_name = type == kInteger ? "N" : type == kNumber ? "X" : type == kText ? "TEXT" : "";
  if (space != std::string_view::npos) row.value_name = usage.substr(space + 1);
  row.help = std::move(help);
  row.group = groups_.back().title;
  row.entry_points = groups_.back().entry_points;
  given_.is_given_[row.name()] = false;
  return row;
}

Option& OptionTable::add_parsed(std::string_view usage,
                                std::function<void(const Option&, const std::string&)> use,
                                std::string help) {
  Option& row = add_row(usage, Option::Type::kText, std::move(help));
  row.store = [use = std::move(use)](const Option& option, const Words& words) { use(option, words.back()); };
  return row;
}

Option& OptionTable::add_unstored(std::string_view usage, std::string help) {
  return add_row(usage, Option::Type::kText, std::move(help));
}

void OptionTable::ignore(EntryPoints entry_points, const Words& flags) {
  for (const std::string& flag : flags) add_row(flag, Option::Type::kIgnored, "").only(entry_points).hidden();
}

void OptionTable::refuse(EntryPoints entry_points, const Words& flags, const std::string& reason) {
  for (const std::string& flag : flags) {
    Option& row = add_row(flag, Option::Type::kRefused, reason).only(entry_points).hidden();
    row.store = [](const Option& option, const Words&) {
      throw UsageError(std::format("{} is not supported: {}", option.name(), option.help));
    };
  }
}

std::string OptionTable::text_of(double value) { return float_text(value); }

std::vector<const Option*> OptionTable::options() const {
  std::vector<const Option*> taken;
  for (const Option& row : rows_) {
    if ((row.entry_points & entry_point_) != 0) taken.push_back(&row);
  }
  return taken;
}

const Option* OptionTable::find(std::string_view name) const {
  for (const Option& row : rows_) {
    if ((row.entry_points & entry_point_) != 0 && std::ranges::contains(row.names, name)) return &row;
  }
  return nullptr;
}

void OptionTable::give(const Option& option, Words words) {
  // An empty value is usually an unset variable in a job script, so it must not count as a flag that was left
  // out.
  if (option.is_implemented() && std::ranges::any_of(words, &std::string::empty))
    throw UsageError(option.name() + ": the value is empty");
  const bool has_integers = option.type == Option::Type::kInteger;
  if (has_integers && option.is_list) words = split_at_commas(words);
  // These checks also see a value that a later use of the flag replaces, as Python's argparse does.
  for (const std::string& word : words) {
    if (has_integers) parse_integer(option, word);
    if (!option.choices.empty()) parse_choice(option, word);
  }
  Words& values = values_[&option];
  if (!option.is_accumulating) values.clear();
  values.append_range(words);
  given_.is_given_[option.name()] = true;
}

void OptionTable::store() const {
  for (const Option& row : rows_) {
    if (const auto value = values_.find(&row); value != values_.end() && row.store)
      row.store(row, value->second);
  }
}

void OptionTable::check() const {
  for (const Option* option : options()) {
    if (!values_.contains(option)) {
      // Python's signatures say for themselves which parameters are required.
      if (option->is_required && (entry_point_ & kCommands) != 0)
        throw UsageError(option->name() + " is required");
      continue;
    }
    for (const std::string& other : option->needed) {
      if (!given_(other)) throw UsageError(std::format("{} needs {}", option->name(), other));
    }
    for (const std::string& other : option->excluded) {
      if (given_(other)) throw UsageError(std::format("{} cannot be used with {}", option->name(), other));
    }
  }
}

}  // namespace dcp::config
