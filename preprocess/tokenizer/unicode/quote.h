// Quotes a text for a tokenizer's description, whose hash manifests and checkpoints store.
#pragma once

#include <string>
#include <string_view>

namespace dcp::unicode {

// Escapes quotes, backslashes and unprintable characters of valid UTF-8, as in "a\n\x01\u200b". The result
// must never change, which rules out std::format's "{:?}": that follows the compiler's version of Unicode.
std::string quote(std::string_view text);

}  // namespace dcp::unicode
