#include "dcp/config/keywords.h"

#include <algorithm>
#include <cctype>
#include <format>

#include "options/rows.h"

namespace dcp::config {
namespace {

// The run of letters, digits, hyphens and underscores at the start of `text`.
std::string_view leading_name(std::string_view text) {
  const auto end =
      std::ranges::find_if(text, [](unsigned char c) { return !std::isalnum(c) && c != '-' && c != '_'; });
  return {text.begin(), end};
}

// Whether the clause that ends with `before` has named a command and a flag, as "run dcp-merge --input a "
// has.
bool is_in_command(std::string_view before) {
  for (const std::string_view clause_end : {", ", ". ", "; ", ")", "\n"}) {
    if (const std::size_t at = before.rfind(clause_end); at != std::string_view::npos)
      before.remove_prefix(at);
  }
  const std::string clause = std::string(before) + "--";
  return std::ranges::any_of(kCommandInfos, [&](const CommandInfo& command) {
    return clause.contains(std::string(command.name) + " --");
  });
}

// A flag stands between spaces or punctuation. Other dashes are part of a file name or of a quoted value.
bool stands_alone(std::string_view before, std::string_view after) {
  if (!before.empty() && !std::string_view(" \n(").contains(before.back())) return false;
  if (after.starts_with('.')) after.remove_prefix(1);
  return after.empty() || std::string_view(" \n,;:)?").contains(after.front());
}

// Spells `flag`, and removes its value from `after` if the value becomes part of the spelling.
std::string python_spelling(const Option& option, std::string_view flag, std::string_view& after) {
  if (option.type == Option::Type::kSwitch)
    return flag.starts_with("--no-") ? keyword_of(flag).substr(3) + "=False" : keyword_of(flag) + "=True";
  const auto choice_after = [&](std::string_view text, std::string_view separator) {
    const std::string_view word =
        text.starts_with(separator) ? leading_name(text.substr(separator.size())) : "";
    return std::ranges::contains(option.choices, word) ? word : "";
  };
  const std::string_view choice = choice_after(after, " ");
  // A list of choices, as in "--overflow truncate, drop or split", stays as it is.
  if (choice.empty() || !choice_after(after.substr(choice.size() + 1), ", ").empty()) return keyword_of(flag);
  after.remove_prefix(choice.size() + 1);
  return std::format("{}=\"{}\"", keyword_of(flag), choice);
}

}  // namespace

std::string keyword_of(std::string_view flag) {
  std::string keyword(flag.substr(flag.starts_with("--") ? 2 : 0));
  std::ranges::replace(keyword, '-', '_');
  return keyword;
}

std::string flag_of(std::string_view keyword) {
  std::string flag = "--" + std::string(keyword);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

std::string with_keywords(std::string_view message) {
  if (!message.contains("--")) return std::string(message);
  Settings settings;
  const OptionTable table(kPythonLoader, settings);
  std::string result;
  std::string_view rest = message;
  for (std::size_t at = 0; (at = rest.find("--")) != std::string_view::npos;) {
    const std::string_view before = message.substr(0, message.size() - rest.size() + at);
    const std::string_view flag = leading_name(rest.substr(at));
    result += rest.substr(0, at);
    rest.remove_prefix(at + flag.size());
    const auto row = std::ranges::find_if(table.all_rows(), [&](const Option& option) {
      return (option.entry_points & kPython) != 0 && std::ranges::contains(option.names, flag);
    });
    // A message may quote a long record, so only the end of the text before the flag is searched.
    constexpr std::size_t kMaxCommandLength = 4096;
    const bool is_keyword =
        row != table.all_rows().end() && stands_alone(before, rest) &&
        !is_in_command(before.substr(before.size() - std::min(before.size(), kMaxCommandLength)));
    result += is_keyword ? python_spelling(*row, flag, rest) : std::string(flag);
  }
  return result += rest;
}

}  // namespace dcp::config
