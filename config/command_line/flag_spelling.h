// Finds the flags that a mistyped word may stand for.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/config/option_table.h"

namespace dcp::config {

// Returns the word without any "=VALUE".
inline std::string flag_name_in(std::string_view word) { return std::string(word.substr(0, word.find('='))); }

// Whether `word` starts like a flag, but with one hyphen or with a dash from a word processor.
bool has_wrong_dashes(std::string_view word);

// Returns the flags to suggest for an unknown word: those in --help that it abbreviates or spells with
// underscores.
std::vector<std::string> flags_like(const OptionTable& table, std::string_view word);

// Returns the flag that `word` almost spells: with other dashes, with one wrong letter, or with its end
// missing.
std::optional<std::string> misspelt_flag(const OptionTable& table, std::string_view word);

}  // namespace dcp::config
