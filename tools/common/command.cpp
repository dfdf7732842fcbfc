#include "common/command.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdio>
#include <format>

#include "common/flag_spelling.h"
#include "dcp/error.h"
#include "dcp/internal/joined.h"
#include "dcp/internal/printable.h"
#include "dcp/internal/standard_streams.h"

namespace dcp::tools {
namespace {

constexpr const char* kIgnoreUnknown = "--ignore-unknown";

CLI::Option* add_hidden(CLI::App& app, const std::string& name, const std::function<void()>& on_use) {
  const auto callback = [on_use](const CLI::results_t&) {
    on_use();
    return true;
  };
  return app.add_option(name, callback)->expected(0, -1)->allow_extra_args()->take_all()->group("");
}

// As Python reads it. CLI11 would take 0001000, as in a checkpoint's name, for octal.
std::string as_decimal(const std::string& given, bool is_signed) {
  std::string digits = CLI::detail::trim_copy(given);
  std::erase(digits, '_');
  if (digits.starts_with('+')) digits.erase(0, 1);
  std::int64_t value = 0;
  const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (parsed.ec != std::errc() || parsed.ptr != digits.data() + digits.size() || (value < 0 && !is_signed)) {
    throw CLI::ValidationError(std::format("\"{}\" is not a whole number in range", given));
  }
  return std::to_string(value);
}

void add_value_checks(CLI::App& app) {
  const auto takes_values = [](const CLI::Option* option) { return option->get_expected_min() != 0; };
  for (CLI::Option* option : app.get_options(takes_values)) {
    option->transform([type = option->get_type_name()](const std::string& given) {
      if (const std::string fault = refuse_empty(given); !fault.empty()) throw CLI::ValidationError(fault);
      const bool is_signed = type.starts_with("INT");
      return is_signed || type.starts_with("UINT") ? as_decimal(given, is_signed) : given;
    });
  }
}

// Such as "-lr", but not the value "-1".
bool is_short_flag(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && std::isalpha(static_cast<unsigned char>(word[1])) != 0;
}

void print_message(const CLI::App& app, std::string_view kind, std::string_view message) {
  std::fflush(stdout);  // So that a log of both streams has them in order.
  std::fputs(std::format("{}: {}: {}\n", app.get_name(), kind, printable(message)).c_str(), stderr);
}

}  // namespace

Command::Command(const std::string& name, const std::string& description)
    : app_(std::make_unique<CLI::App>(description, name)) {
  app_->set_version_flag("--version", DCP_VERSION);
  app_->get_formatter()->column_width(44);
  app_->allow_extras();  // For report_unknown_flags().
  // As in Python's argparse, a repeated flag's last value counts.
  app_->option_defaults()->take_last();
}

void Command::ignore_flag(const std::string& name) {
  add_hidden(*app_, name, [] {});
  not_implemented_[name] = {FlagTreatment::Kind::kHarmless, ""};
}

void Command::refuse_flag(const std::string& name, const std::string& reason) {
  add_hidden(*app_, name, [=] { throw UsageError(std::format("{} is not supported: {}", name, reason)); });
  not_implemented_[name] = {FlagTreatment::Kind::kRefused, reason};
}

void Command::offer_ignore_unknown(std::function<bool(std::string_view)> is_harmless) {
  is_harmless_ = std::move(is_harmless);
  app_->add_flag(kIgnoreUnknown)
      ->description("Skip unknown flags, so that a training job's whole list can be given");
}

FlagTreatment Command::treatment_of(const std::string& flag) const {
  using enum FlagTreatment::Kind;
  if (const auto found = not_implemented_.find(flag); found != not_implemented_.end()) return found->second;
  if (app_->get_option_no_throw(flag) != nullptr) return {kImplemented, ""};
  return {is_harmless_ && is_harmless_(flag) ? kHarmless : kUnknown, ""};
}

void Command::warn(std::string_view message) const { print_message(*app_, "warning", message); }

void Command::report_unknown_flags() const {
  const std::vector<std::string> words = app_->remaining();
  if (words.empty()) return;
  const CLI::Option* ignore = app_->get_option_no_throw(kIgnoreUnknown);
  if (ignore == nullptr || ignore->count() == 0) {
    std::string remedy = ignore == nullptr ? "see --help" : "see --help, or skip them with --ignore-unknown";
    if (const std::vector<std::string> alike = flags_like(*app_, words.front()); !alike.empty()) {
      remedy = std::format("did you mean {}? Else {}", joined(alike, " or "), remedy);
    }
    throw UsageError(std::format("unknown arguments: {} ({})", joined(words, " "), remedy));
  }
  skip_flags(words);
}

void Command::skip_flags(const std::vector<std::string>& words) const {
  // Only the names: a value may be a key or a token, which does not belong in a log.
  std::vector<std::string> names;
  std::vector<std::string> unheard_of;
  for (const std::string& word : words) {
    if (!names.empty() && !word.starts_with("--") && !is_short_flag(word)) continue;
    const std::string& name = names.emplace_back(flag_name_in(word));
    if (is_harmless_(name)) continue;
    refuse_if_misspelt(name);
    unheard_of.push_back(name);
  }
  if (!unheard_of.empty()) {
    warn(std::format(
        "dcp does not know {}. If any of these flags changes the job's data, dcp's data will differ",
        joined(unheard_of, " ")));
  }
  warn(std::format("ignored {}", joined(names, " ")));
}

void Command::refuse_if_misspelt(std::string_view word) const {
  if (const std::optional<std::string> flag = misspelt_flag(*app_, word)) {
    throw UsageError(
        std::format("unknown arguments: {} (did you mean {}? Else leave it out)", flag_name_in(word), *flag));
  }
}

void Command::parse(std::vector<std::string> words) {
  // CLI11 could take such a word for one more value of the flag before it.
  for (const std::string& word : words) {
    if (has_wrong_dashes(word)) refuse_if_misspelt(word);
  }
  add_value_checks(*app_);
  std::ranges::reverse(words);  // CLI11 takes them from the back.
  try {
    app_->parse(words);
  } catch (const CLI::RequiredError&) {
    report_unknown_flags();  // The missing flag may be there, misspelt.
    throw;
  }
  report_unknown_flags();
}

int Command::run(int argc, char** argv, const std::function<void()>& body) {
  reserve_standard_descriptors();
  const auto report = [&](std::string_view message, int status) {
    print_message(*app_, "error", message);
    return status;
  };
  try {
    parse({argv + 1, argv + argc});
    body();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      return report("cannot write standard output", 1);
    return 0;
  } catch (const CLI::Success& help_or_version) {
    return app_->exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    return report(std::format("{} (see --help)", error.what()), 2);
  } catch (const UsageError& error) {
    return report(error.what(), 2);
  } catch (const std::bad_alloc&) {
    return report("out of memory", 1);
  } catch (const std::exception& error) {
    return report(error.what(), 1);
  }
}

}  // namespace dcp::tools
