// The common forms of Python's two ways to format a string. Other forms are refused.
#pragma once

#include "chat/template/builtins/context.h"

namespace dcp::jinja {

// Both `indent` and `tojson` take either a string or a number of spaces.
Value indentation(Context& context, Value width);

// `pattern % values`, with %s, %r, %d and %f, the flags - and 0, a width, and a precision for %f.
Value format_with_percent(Context& context, Value pattern, Value values);

// `pattern.format(...)`, with the fields {}, {0} and {name}.
Value format_with_braces(Context& context, Value pattern, const Arguments& arguments);

}  // namespace dcp::jinja
