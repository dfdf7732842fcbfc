#include "common/flag_spelling.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <ranges>

namespace dcp::tools {
namespace {

// The hyphens and dashes of Unicode, and its minus sign.
constexpr std::array<std::string_view, 6> kDashes = {"\u2010", "\u2011", "\u2012",
                                                     "\u2013", "\u2014", "\u2212"};

std::string with_hyphens(std::string word) {
  for (const std::string_view dash : kDashes)
    word = CLI::detail::find_and_replace(word, std::string(dash), "-");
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

std::vector<std::string> flags_like(const CLI::App& app, std::string_view word) {
  constexpr std::size_t kShortest = 6;
  constexpr std::size_t kMostShown = 3;
  const std::string typed = CLI::detail::find_and_replace(flag_name_in(word), "_", "-");
  std::vector<std::string> alike;
  if (typed.size() < kShortest) return alike;
  for (const CLI::Option* option : app.get_options()) {
    const std::string name = option->get_name();  // Empty for a hidden flag.
    if (name == typed) return {name};
    if (alike.size() < kMostShown && (name.starts_with(typed) || name + "s" == typed)) alike.push_back(name);
  }
  return alike;
}

std::optional<std::string> misspelt_flag(const CLI::App& app, std::string_view word) {
  // A shorter name is one letter away from too many others.
  constexpr std::size_t kShortest = 4;
  std::string typed = CLI::detail::to_lower(with_hyphens(flag_name_in(word)));
  std::ranges::replace(typed, '_', '-');
  typed.erase(0, typed.find_first_not_of('-'));
  std::optional<std::string> close;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) {
      if (name == typed) return "--" + name;
      const bool is_cut_short = name.starts_with(typed) && 3 * typed.size() >= 2 * name.size();
      if (!close && name.size() >= kShortest && (is_cut_short || is_one_edit_apart(typed, name)))
        close = "--" + name;
    }
  }
  return close;
}

}  // namespace dcp::tools
