#include <format>

#include "dcp/config/command_line.h"
#include "dcp/internal/joined.h"
#include "table/description.h"

namespace dcp::config {
namespace {

constexpr std::size_t kHelpColumn = 32;
constexpr std::size_t kHelpWidth = 100;

std::string usage_of(const Option& option) {
  if (option.is_positional()) return value_usage(option);
  const std::string value = value_usage(option);
  return joined(option.names, ", ") + (value.empty() ? "" : " ") + value;
}

std::string help_lines(const Option& option) {
  const std::string usage = "  " + usage_of(option);
  std::string lines = wrapped(full_help(option), kHelpColumn, kHelpWidth);
  if (usage.size() + 2 > kHelpColumn) return usage + "\n" + lines;
  return lines.replace(0, usage.size(), usage);
}

}  // namespace

std::string help_text(const OptionTable& table) {
  const CommandInfo& command = command_info(table.entry_point());
  const std::vector<const Option*> options = table.options();
  std::string text = wrapped(command.description, 0, kHelpWidth) + std::format("\nUsage: {}", command.name);
  for (const Option* option : options) {
    if (option->is_required) text += " " + usage_of(*option);
    if (option->is_positional() && !option->is_required) text += " [" + usage_of(*option) + "]";
  }
  text += " [OPTIONS]\n";
  for (const OptionGroup& group : table.groups()) {
    std::string rows;
    for (const Option* option : options) {
      if (option->group == group.title && !option->is_hidden) rows += help_lines(*option);
    }
    if (rows.empty()) continue;
    text += "\n" + group.title + ":\n";
    if (!group.introduction.empty()) text += wrapped(group.introduction, 4, kHelpWidth) + "\n";
    text += rows;
  }
  return text;
}

}  // namespace dcp::config
