// Finds the flags that a mistyped word may stand for.
#pragma once

#include <CLI/App.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dcp::tools {

// Without any "=VALUE".
inline std::string flag_name_in(std::string_view word) { return std::string(word.substr(0, word.find('='))); }

// Whether `word` starts like a flag, but with one hyphen or with a dash from a word processor.
bool has_wrong_dashes(std::string_view word);

// For a hint: the flags of --help that `word` abbreviates or extends, or spells with underscores.
std::vector<std::string> flags_like(const CLI::App& app, std::string_view word);

// The flag that `word` all but spells: with other dashes, with one wrong letter, or cut a little short.
std::optional<std::string> misspelt_flag(const CLI::App& app, std::string_view word);

}  // namespace dcp::tools
