#include "tools/common/command.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include "dcp/error.h"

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

// CLI11 would read 0001000, as in a checkpoint's name, as octal, and an unset variable's empty value as 0.
void read_numbers_as_python_does(CLI::App& app) {
  for (CLI::Option* option : app.get_options()) {
    const std::string type = option->get_type_name();
    if (option->get_expected_min() == 0 ||
        !(type.starts_with("INT") || type.starts_with("UINT") || type.starts_with("FLOAT")))
      continue;
    option->transform([](const std::string& text) {
      if (text.empty()) throw CLI::ValidationError("the value is empty");
      const std::size_t sign = text[0] == '-' ? 1 : 0;
      std::size_t start = sign;
      while (start + 1 < text.size() && text[start] == '0' && text[start + 1] != '.') ++start;
      return text.substr(0, sign) + text.substr(start);
    });
  }
}

}  // namespace

Command::Command(const std::string& name, const std::string& description)
    : app_(std::make_unique<CLI::App>(description, name)) {
  app_->set_version_flag("--version", DCP_VERSION);
  app_->get_formatter()->column_width(44);
  // As in Python's argparse, a repeated flag's last value counts.
  app_->option_defaults()->take_last();
}

void Command::ignore_flag(const std::string& name) {
  add_hidden(*app_, name, [] {});
}

void Command::refuse_flag(const std::string& name, const std::string& reason) {
  add_hidden(*app_, name, [=] { throw UsageError(fmt::format("{} is not supported: {}", name, reason)); });
}

void Command::offer_ignore_unknown() {
  app_->allow_extras();
  app_->add_flag(kIgnoreUnknown)
      ->description("Skip unknown flags, so that a training job's whole list can be given");
}

void Command::warn(std::string_view message) const {
  std::fputs(fmt::format("{}: warning: {}\n", app_->get_name(), message).c_str(), stderr);
}

void Command::report_unknown_flags() const {
  const std::vector<std::string> words = app_->remaining();
  if (words.empty()) return;
  if (app_->count(kIgnoreUnknown) == 0) {
    throw UsageError(fmt::format("unknown arguments: {} (see --help, or skip them with {})",
                                 fmt::join(words, " "), kIgnoreUnknown));
  }
  // Only the names: a value may be a key or a token, which does not belong in a log.
  std::vector<std::string> names;
  for (const std::string& word : words) {
    if (names.empty() || word.starts_with("--")) names.push_back(word.substr(0, word.find('=')));
  }
  warn(fmt::format("ignored {}", fmt::join(names, " ")));
}

int Command::run(int argc, char** argv, const std::function<void()>& body) {
  const auto report = [&](std::string_view message, int status) {
    std::fputs(fmt::format("{}: error: {}\n", app_->get_name(), message).c_str(), stderr);
    return status;
  };
  try {
    read_numbers_as_python_does(*app_);
    app_->parse(argc, argv);
    report_unknown_flags();
    body();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      return report("cannot write standard output", 1);
    return 0;
  } catch (const CLI::Success& help_or_version) {
    return app_->exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    return report(fmt::format("{} (see --help)", error.what()), 2);
  } catch (const UsageError& error) {
    return report(error.what(), 2);
  } catch (const std::bad_alloc&) {
    return report("out of memory", 1);
  } catch (const std::exception& error) {
    return report(error.what(), 1);
  }
}

}  // namespace dcp::tools
