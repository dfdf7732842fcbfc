// Unescapes JSON strings a vector at a time. A corpus is almost all strings, and simdjson's own routine stops
// at every escape, which halves its rate on source code and on text that is written as \uXXXX.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace dcp {

struct UnescapedString {
  std::size_t read_bytes = 0;  // Up to the closing quote, or the fault.
  std::size_t written_bytes = 0;
  std::uint64_t replaced_surrogates = 0;  // Lone ones become U+FFFD.
  const char* fault = nullptr;
};

// `text` starts after the opening quote. `out` has room for as many bytes, and both have ByteBuffer's
// padding. UTF-8 is not checked.
UnescapedString unescape_json_string(std::string_view text, char* out);

}  // namespace dcp
