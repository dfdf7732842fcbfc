// Finds the loops whose passes can be skipped without changing the result.
//
// Many templates search the conversation once for each message, and do not use `break`. Jinja2 takes
// quadratic time on them. The two shapes below cover the searches of Gemma 4 and gpt-oss.
#pragma once

#include <cstdint>

#include "chat/template/syntax/tree.h"

namespace dcp::jinja {

// The loop's names must already be bound. The variables of its body have the slots from `first_slot` on.
LoopShortcut find_shortcut(const Statement& loop, uint32_t first_slot);

}  // namespace dcp::jinja
