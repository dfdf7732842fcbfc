// The text about a row that --help, the reference and Python's type hints have in common.
#pragma once

#include <string>
#include <string_view>

#include "dcp/config/option.h"

namespace dcp::config {

// Such as "FILE", "PATH..." or "{stop,skip}". It is empty for a switch.
std::string value_usage(const Option& option);

// The row's help, followed by its default or by the word "Required".
std::string full_help(const Option& option);

// Breaks `text` at spaces into lines of at most `width` columns. Each line starts with `indent` spaces and
// ends with a line break.
std::string wrapped(std::string_view text, std::size_t indent, std::size_t width);

}  // namespace dcp::config
