// Python's keywords are the commands' flags, and go through the same declarations and checks.
#pragma once

#include <nanobind/nanobind.h>

#include "common/command.h"

namespace dcp::python {

// Parses `a_b=value` as `--a-b value`. None leaves a flag out, True gives it, and `a_b=False` also gives
// `--no-a-b`. A list is a flag's several values, or else one value with commas. Raises TypeError for an
// unknown keyword, and throws UsageError for a bad value.
void parse_keywords(tools::Command& command, const nanobind::dict& keywords);

}  // namespace dcp::python
