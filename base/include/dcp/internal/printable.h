// File names, records, tokenizer files and servers' replies are other people's text, and must not get to
// drive the terminal. All that the commands and Python show to a person passes through here.
#pragma once

#include <string>
#include <string_view>

namespace dcp {

// Writes control characters (C0, DEL and C1) and bytes that are not UTF-8 as \x1b and the like.
std::string printable(std::string_view text);
// The same, but line breaks and tabs stay.
std::string printable_lines(std::string_view text);
// For valid JSON, in which only DEL and C1 can be bare. They become \u007f and the like.
std::string printable_json(std::string_view json);

}  // namespace dcp
