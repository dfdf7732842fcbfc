// Reads Python's keywords into the table of options, and spells options in messages as the user typed them.
#pragma once

#include <nanobind/nanobind.h>

#include "dcp/config/settings.h"

namespace dcp::python {

// The keyword `a_b` is the table's row --a-b. None leaves an option at its default, and `a_b=False` turns on
// the row --no-a-b. Raises TypeError for an unknown keyword, and throws UsageError for a wrong value.
config::Settings parse_keywords(config::EntryPoint call, const nanobind::dict& keywords);

}  // namespace dcp::python
