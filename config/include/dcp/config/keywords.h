// How Python spells the options. The table and the libraries' messages spell them as flags.
#pragma once

#include <string>
#include <string_view>

namespace dcp::config {

// "--seq-length" is "seq_length", and the reverse.
std::string keyword_of(std::string_view flag);
std::string flag_of(std::string_view keyword);

// Rewrites the flags in a message as Python's keywords. For example, "give --overwrite or --on-error skip"
// becomes `give overwrite=True or on_error="skip"`. A flag stays as it is if Python does not take it, or if
// it is part of a command to run, as in "run dcp-preprocess --sft".
std::string with_keywords(std::string_view message);

}  // namespace dcp::config
