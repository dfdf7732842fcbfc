#include "command_line/read_flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "dcp/error.h"

namespace dcp::config {
namespace {

void declare_flag(CLI::App& app, const Option& option,
                  const std::function<void(const Option&, const Words&)>& give) {
  const std::string names = CLI::detail::join(option.names, ",");
  if (option.type == Option::Type::kSwitch) {
    app.add_flag_callback(names, [&] { give(option, {}); })->take_last();
    return;
  }
  CLI::Option* const flag = app.add_option(names, [&](const CLI::results_t& words) {
    give(option, words);
    return true;
  });
  flag->take_all()->type_name(option.value_name);
  if (option.is_positional()) {
    if (option.is_list) flag->expected(1, -1)->allow_extra_args();
  } else if (!option.is_implemented()) {
    flag->expected(0, -1)->allow_extra_args();
  } else {
    // With extra arguments allowed, CLI11 would read a value such as "[PAD]" as a list.
    flag->expected(1, option.is_list ? 1 << 20 : 1)->allow_extra_args(false)->trigger_on_parse();
    if (!option.bare_value.empty()) flag->expected(0, 1)->default_str(option.bare_value);
  }
}

}  // namespace

Words read_flags(const std::vector<const Option*>& options, Words arguments,
                 const std::function<void(const Option&, const Words&)>& give) {
  CLI::App app;
  app.set_help_flag();  // The table has its own row for --help.
  app.allow_extras();
  for (const Option* option : options) declare_flag(app, *option, give);
  std::ranges::reverse(arguments);  // CLI11 takes them from the back.
  try {
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  return app.remaining();
}

}  // namespace dcp::config
