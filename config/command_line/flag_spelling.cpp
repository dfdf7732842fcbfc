#include "command_line/flag_spelling.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <ranges>

namespace dcp::config {
namespace {

// The hyphens and dashes of Unicode, and its minus sign.
constexpr std::array<std::string_view, 6> kDashes = {"\u2010", "\u2011", "\u2012",
                                                     "\u2013", "\u2014", "\u2212"};

std::string with_hyphens(std::string word) {
  for (const std::string_view dash : kDashes) {
    for (std::size_t at = 0; (at = word.find(dash, at)) != std::string::npos;)
      word.replace(at, dash.size(), "-");
  }
  return word;
}

// Whether one letter is wrong, missing or extra, or two neighbours are swapped.
bool is_one_edit_apart(std::string_view a, std::string_view b) {
  for (; !a.empty() && b.starts_with(a.front()); b.remove_prefix(1)) a.remove_prefix(1);
  for (; !a.empty() && b.ends_with(a.back()); b.remove_suffix(1)) a.remove_suffix(1);
  return (a.size() <= 1 && b.size() <= 1) ||
         (a.size() == 2 && std::ranges::equal(a, b | std::views::reverse));
}

}  // namespace

bool has_wrong_dashes(std::string_view word) {
  return !word.starts_with("--") && with_hyphens(std::string(word)).starts_with('-');
}

std::vector<std::string> flags_like(const OptionTable& table, std::string_view word) {
  constexpr std::size_t kMinLength = 6;
  constexpr std::size_t kMaxShown = 3;
  std::string typed = flag_name_in(word);
  std::ranges::replace(typed, '_', '-');
  std::vector<std::string> alike;
  if (typed.size() < kMinLength) return alike;
  for (const Option* option : table.options()) {
    if (option->is_hidden) continue;
    const std::string& name = option->name();
    if (name == typed) return {name};
    if (alike.size() < kMaxShown && (name.starts_with(typed) || name + "s" == typed)) alike.push_back(name);
  }
  return alike;
}

std::optional<std::string> misspelt_flag(const OptionTable& table, std::string_view word) {
  // A shorter name is one letter away from too many others.
  constexpr std::size_t kMinLength = 4;
  std::string typed = with_hyphens(flag_name_in(word));
  std::ranges::transform(typed, typed.begin(), [](unsigned char letter) { return std::tolower(letter); });
  std::ranges::replace(typed, '_', '-');
  typed.erase(0, typed.find_first_not_of('-'));
  std::optional<std::string> close;
  for (const Option* option : table.options()) {
    for (const std::string& flag : option->names) {
      if (!flag.starts_with("--")) continue;
      const std::string_view name = std::string_view(flag).substr(2);
      if (name == typed) return flag;
      const bool is_cut_short = name.starts_with(typed) && 3 * typed.size() >= 2 * name.size();
      if (!close && name.size() >= kMinLength && (is_cut_short || is_one_edit_apart(typed, name)))
        close = flag;
    }
  }
  return close;
}

}  // namespace dcp::config
