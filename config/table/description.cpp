#include "table/description.h"

#include <ranges>

#include "dcp/internal/joined.h"

namespace dcp::config {

std::string value_usage(const Option& option) {
  if (!option.choices.empty()) return "{" + joined(option.choices, ",") + "}";
  if (!option.bare_value.empty()) return "[" + option.value_name + "]";
  return option.value_name + (option.is_list ? "..." : "");
}

std::string full_help(const Option& option) {
  if (option.is_required) return option.help + " Required.";
  return option.default_text.empty() ? option.help : option.help + " Default: " + option.default_text + ".";
}

std::string wrapped(std::string_view text, std::size_t indent, std::size_t width) {
  std::string lines;
  std::string line;
  const auto end_line = [&] {
    lines += std::string(indent, ' ') + line + "\n";
    line.clear();
  };
  for (const auto word : text | std::views::split(' ')) {
    if (!line.empty() && indent + line.size() + 1 + word.size() > width) end_line();
    if (!line.empty()) line += ' ';
    line += std::string_view(word);
  }
  end_line();
  return lines;
}

}  // namespace dcp::config
