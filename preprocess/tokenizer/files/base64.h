// Decodes the base64 in which tokenizer files store bytes.
#pragma once

#include <string>
#include <string_view>

namespace dcp {

// Replaces the contents of `bytes`. Returns false if `text` is not padded base64.
bool decode_base64(std::string_view text, std::string& bytes);

}  // namespace dcp
