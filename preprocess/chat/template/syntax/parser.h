// Builds the tree of a template by recursive descent, with Jinja2's grammar.
#pragma once

#include <string_view>

#include "chat/template/syntax/tree.h"

namespace dcp::jinja {

// Blocks and brackets may nest this deep. The limit bounds the stack of everything that walks the tree.
inline constexpr uint32_t kMaxNesting = 64;
// One expression may have this many levels. Each filter and attribute of a chain adds a level.
inline constexpr uint32_t kMaxExpressionHeight = 128;

// Fills program.root. Throws TemplateError.
void parse_program(std::string_view source, Program& program);

}  // namespace dcp::jinja
