#include <algorithm>
#include <format>
#include <ranges>

#include "dcp/config/keywords.h"
#include "dcp/internal/joined.h"
#include "generate/generate.h"
#include "table/description.h"

namespace dcp::config {
namespace {

constexpr std::size_t kPageWidth = 120;

constexpr std::string_view kPageStart = R"(# Options

<!-- Generated from config/options. To update it, run: cmake --build build --target update_options -->

This page lists the options of every command, and of Python's `Loader`, `Dataset`, `Rerouter`, `plan()` and
`preprocess()`. Where Megatron has a flag for something, dcp uses the same name.

- In Python, write a flag as a keyword with underscores: `--seq-length 4096` is `seq_length=4096`.
- A flag without a value is `True` or `False` in Python: `--append-eod` is `append_eod=True`, and `--no-merge` is
  `merge=False`. The value `None` leaves an option at its default.
- `N` is a whole number and `X` is any number. Three dots mean that the option takes a list.
- If you repeat a flag, its last value counts, unless its description says that the values add up.
)";

// Puts each flag in `text` into backquotes.
std::string with_code_spans(std::string_view text) {
  std::string result;
  for (std::size_t at = 0; (at = text.find("--")) != std::string_view::npos;) {
    const std::size_t end =
        std::min(text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-", at), text.size());
    result += std::format("{}`{}`", text.substr(0, at), text.substr(at, end - at));
    text.remove_prefix(end);
  }
  return result += text;
}

std::string entry_point_names(EntryPoints entry_points) {
  Words names;
  for (const CommandInfo& command : kCommandInfos) {
    if ((entry_points & command.entry_point) != 0) names.push_back(std::format("`{}`", command.name));
  }
  for (const PythonCallInfo& call : kPythonCallInfos) {
    if ((entry_points & call.entry_point) == 0) continue;
    for (const auto name : call.names | std::views::split(' '))
      names.push_back(std::format("`{}`", std::string_view(name)));
  }
  return joined(names, ", ");
}

std::string names_cell(const Option& option) {
  if ((option.entry_points & kCommands) == 0) return std::format("`{}`", keyword_of(option.name()));
  if (option.is_positional()) return std::format("`{}`", value_usage(option));
  const bool shows_value = option.choices.empty() && !option.value_name.empty();
  std::string cell = std::format("`{}{}`", option.name(), shows_value ? " " + value_usage(option) : "");
  for (const std::string& alias : option.names | std::views::drop(1)) cell += std::format(", `{}`", alias);
  return cell;
}

std::string table_row(const Option& option, const OptionGroup& group) {
  std::string meaning = with_code_spans(option.help);
  if (!option.choices.empty()) meaning += std::format(" One of `{}`.", joined(option.choices, "`, `"));
  if (option.is_accumulating) meaning += " If you repeat it, the values add up.";
  if (const EntryPoints more = option.entry_points & ~group.entry_points; more != 0)
    meaning += std::format(" Also for {}.", entry_point_names(more));
  if ((group.entry_points & ~option.entry_points) != 0)
    meaning += std::format(" Only for {}.", entry_point_names(option.entry_points));
  return std::format("| {} | {} | {} |\n", names_cell(option),
                     option.is_required ? "required" : with_code_spans(option.default_text), meaning);
}

std::string group_section(const OptionTable& table, const OptionGroup& group) {
  std::string text = "\n## " + group.title + "\n\n";
  text += wrapped("For " + entry_point_names(group.entry_points) + ".", 0, kPageWidth) + "\n";
  if (!group.introduction.empty()) text += wrapped(with_code_spans(group.introduction), 0, kPageWidth) + "\n";
  text += "| Option | Default | Meaning |\n| --- | --- | --- |\n";
  for (const Option& option : table.all_rows()) {
    if (option.group == group.title && option.is_implemented() && !option.help.empty())
      text += table_row(option, group);
  }
  return text;
}

// Rows that were declared together share one line of the table.
std::string unimplemented_rows(const OptionTable& table, Option::Type type) {
  std::string text;
  Words flags;
  const std::deque<Option>& rows = table.all_rows();
  for (auto row = rows.begin(); row != rows.end(); ++row) {
    if (row->type != type) continue;
    flags.push_back(row->name());
    const auto next = row + 1;
    if (next != rows.end() && next->type == type && next->help == row->help &&
        next->entry_points == row->entry_points)
      continue;
    text += std::format("| `{}` | {} |", joined(std::exchange(flags, {}), "`, `"),
                        entry_point_names(row->entry_points));
    text += row->help.empty() ? "\n" : " " + with_code_spans(row->help) + " |\n";
  }
  return text;
}

}  // namespace

std::string reference_page(const OptionTable& table) {
  std::string text(kPageStart);
  for (const OptionGroup& group : table.groups()) text += group_section(table, group);
  text += "\n## Megatron flags that have no effect\n\n";
  text +=
      "These flags do not change the data, so dcp accepts and ignores them. To pass Megatron's other "
      "harmless\n";
  text += "flags, such as the learning rate, add `--ignore-unknown`.\n\n";
  text += "| Flags | Ignored by |\n| --- | --- |\n" + unimplemented_rows(table, Option::Type::kIgnored);
  text += "\n## Megatron flags that are refused\n\n";
  text +=
      "These flags would change the data in a way that dcp does not implement, so giving one is an "
      "error.\n\n";
  text += "| Flags | Refused by | Reason or remedy |\n| --- | --- | --- |\n";
  return text + unimplemented_rows(table, Option::Type::kRefused);
}

}  // namespace dcp::config
