// Declares the flags of one heading of --help. An empty heading hides them.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <string>

#include "common/command.h"

namespace dcp::tools {

struct FlagGroup {
  template <typename Target>
  CLI::Option* value(const char* name, Target& target, const char* help = "") const {
    return app.add_option(name, target, help)->group(heading);
  }
  template <typename Target>
  CLI::Option* list(const char* name, Target& target, const char* help) const {
    // Converted at each use, so that the last use counts.
    return take_words(value(name, target, help))->trigger_on_parse();
  }
  CLI::Option* call(const char* name, const std::function<void(const std::string&)>& use,
                    const char* help = "") const {
    return app.add_option_function(name, use, help)->group(heading);
  }
  CLI::Option* toggle(const char* name, bool& target, const char* help = "", bool when_given = true) const {
    return app.add_flag_callback(name, [&target, when_given] { target = when_given; }, help)->group(heading);
  }

  CLI::App& app;
  const char* heading;
};

}  // namespace dcp::tools
