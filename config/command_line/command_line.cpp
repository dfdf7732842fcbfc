#include "dcp/config/command_line.h"

#include <algorithm>
#include <cctype>
#include <format>
#include <ranges>

#include "command_line/flag_spelling.h"
#include "command_line/harmless_flags.h"
#include "command_line/read_flags.h"
#include "dcp/error.h"
#include "dcp/internal/joined.h"

namespace dcp::config {
namespace {

constexpr std::string_view kIgnoreUnknown = "--ignore-unknown";

// "-lr" is a short flag, but the value "-1" is not.
bool is_short_flag(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && std::isalpha(static_cast<unsigned char>(word[1])) != 0;
}

void refuse_if_misspelt(const OptionTable& table, std::string_view word) {
  if (const std::optional<std::string> flag = misspelt_flag(table, word)) {
    throw UsageError(
        std::format("unknown arguments: {} (did you mean {}? Else leave it out)", flag_name_in(word), *flag));
  }
}

[[noreturn]] void refuse_unknown(const OptionTable& table, const Words& unknown) {
  std::string remedy = "see --help";
  if (table.find(kIgnoreUnknown) != nullptr) remedy += ", or skip them with --ignore-unknown";
  if (const Words alike = flags_like(table, unknown.front()); !alike.empty())
    remedy = std::format("did you mean {}? Else {}", joined(alike, " or "), remedy);
  throw UsageError(std::format("unknown arguments: {} ({})", joined(unknown, " "), remedy));
}

// Returns the warnings. They name only the flags, because a value may be a secret that must stay out of logs.
Words skip_unknown(const OptionTable& table, const Words& unknown) {
  Words flags;
  Words unclassified;
  for (const std::string& word : unknown) {
    if (!flags.empty() && !word.starts_with("--") && !is_short_flag(word)) continue;
    const std::string& flag = flags.emplace_back(flag_name_in(word));
    if (is_harmless_megatron_flag(flag)) continue;
    refuse_if_misspelt(table, flag);
    unclassified.push_back(flag);
  }
  Words warnings;
  if (!unclassified.empty()) {
    warnings.push_back(std::format(
        "dcp does not know {}. If any of these flags changes the job's data, dcp's data will differ",
        joined(unclassified, " ")));
  }
  warnings.push_back("ignored " + joined(flags, " "));
  return warnings;
}

// Returns the words that no option takes.
Words read_arguments(OptionTable& table, const Words& arguments) {
  const auto give = [&](const Option& option, const Words& words) { table.give(option, words); };
  std::vector<const Option*> options = table.options();
  if (!std::ranges::contains(arguments, kIgnoreUnknown)) return read_flags(options, arguments, give);
  // The values of an unknown flag must not pass for positional arguments, so those end at the first flag.
  const auto first_flag = std::ranges::find_if(
      arguments, [](const std::string& word) { return word.starts_with("--") || is_short_flag(word); });
  Words unknown = read_flags(options, {arguments.begin(), first_flag}, give);
  std::erase_if(options, std::mem_fn(&Option::is_positional));
  unknown.append_range(read_flags(options, {first_flag, arguments.end()}, give));
  return unknown;
}

template <typename Step>
auto pointing_to_help(const Step& step) {
  try {
    return step();
  } catch (const UsageError& error) {
    throw UsageError(std::format("{} (see --help)", error.what()));
  }
}

}  // namespace

Words parse_command_line(OptionTable& table, const Words& arguments) {
  // A flag with the wrong dashes could otherwise be read as one more value of the flag before it.
  for (const std::string& word : arguments) {
    if (has_wrong_dashes(word)) refuse_if_misspelt(table, word);
  }
  const Words unknown = pointing_to_help([&] { return read_arguments(table, arguments); });
  table.store();
  if (table.is_given("--help") || table.is_given("--version")) return {};

  // Unknown flags are reported first, since a required flag may be among them with a typo.
  if (!unknown.empty() && !table.is_given(kIgnoreUnknown)) refuse_unknown(table, unknown);
  Words warnings = unknown.empty() ? Words() : skip_unknown(table, unknown);
  pointing_to_help([&] { table.check(); });
  return warnings;
}

bool is_harmless_megatron_flag(std::string_view flag) {
  if (!flag.starts_with("--") || flag.size() == 2) return false;
  return std::ranges::any_of(kHarmlessFlags, [&](std::string_view group) {
    return std::ranges::any_of(group | std::views::split(' '),
                               [&](const auto name) { return std::string_view(name) == flag.substr(2); });
  });
}

}  // namespace dcp::config
