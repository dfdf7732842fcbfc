// Binds the names in a parsed template, and refuses those that the engine does not support.
#pragma once

#include "chat/template/syntax/tree.h"

namespace dcp::jinja {

// Gives each variable a slot, and each filter, test and method its function. Throws TemplateError.
void resolve_names(Program& program);

}  // namespace dcp::jinja
