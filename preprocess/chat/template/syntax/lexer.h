// Cuts a template into tokens as Jinja2 does with trim_blocks and lstrip_blocks.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "chat/template/heap.h"
#include "chat/template/value.h"

namespace dcp::jinja {

inline constexpr size_t kMaxTemplateBytes = size_t{1} << 20;

struct Token {
  enum class Type : uint8_t {
    kText,
    kPrintBegin,
    kPrintEnd,
    kBlockBegin,
    kBlockEnd,
    kName,
    kString,
    kNumber,
    kOperator,
    kEnd,
  };

  Type type;
  uint32_t line;
  std::string_view text;  // A string's escapes are decoded.
  Value number = {};
};

// The last token is kEnd. The tokens' text lives in the heap. Throws TemplateError.
std::vector<Token> tokenize(std::string_view source, Heap& heap);

}  // namespace dcp::jinja
