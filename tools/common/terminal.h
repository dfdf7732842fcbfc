// How the commands print text for a person, so that no name or record in it can drive the terminal.
#pragma once

#include <format>
#include <print>
#include <utility>

#include "dcp/internal/printable.h"

namespace dcp::tools {

// Prints one line on standard output.
template <typename... Arguments>
void print_line(std::format_string<Arguments...> format, Arguments&&... arguments) {
  std::println("{}", printable(std::format(format, std::forward<Arguments>(arguments)...)));
}

}  // namespace dcp::tools
