// Declares a training job's flags, so that their values are read as Python would read them.
#pragma once

#include <CLI/CLI.hpp>
#include <charconv>
#include <functional>
#include <string>
#include <vector>

#include "tools/common/command.h"

namespace dcp::tools {

// Decimal only: CLI11 would read 010 as eight, where Python reads ten.
template <typename Integer>
Integer parse_integer(const std::string& flag, std::string text) {
  std::erase(CLI::detail::trim(text), '_');
  Integer value = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
  if (parsed.ec != std::errc() || parsed.ptr != text.data() + text.size()) {
    throw CLI::ValidationError(flag, "\"" + text + "\" is not a whole number in range");
  }
  return value;
}

// Declares the flags of one heading of --help. An empty heading hides them.
struct FlagGroup {
  CLI::Option* call(const std::string& name, const std::function<void(const std::string&)>& use,
                    const char* help) const {
    return app.add_option_function(name, use, help)->group(heading)->check(refuse_empty);
  }
  void text(const char* name, std::string& target, const char* help) const {
    call(name, [&target](const std::string& given) { target = given; }, help);
  }
  template <typename Target>
  void integer(const char* name, Target& target, const char* help) const {
    using Integer = std::conditional_t<std::is_integral_v<Target>, Target, std::int64_t>;
    call(
        name, [name, &target](const std::string& given) { target = parse_integer<Integer>(name, given); },
        help)
        ->type_name("INT");
  }
  void list(const char* name, std::vector<std::string>& target, const char* help) const {
    // Converted at each use, so that the last use counts.
    take_words(app.add_option(name, target, help))->group(heading)->trigger_on_parse();
  }
  void toggle(const char* name, bool& target, const char* help, bool when_given = true) const {
    app.add_flag_callback(name, [&target, when_given] { target = when_given; }, help)->group(heading);
  }

  CLI::App& app;
  const char* heading;
};

}  // namespace dcp::tools
