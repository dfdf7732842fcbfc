// GPT-2's way to spell any bytes as printable text, one character for each byte.
#pragma once

#include <string>
#include <string_view>

namespace dcp::byte_alphabet {

// Stores at most two bytes for each byte, and returns their end.
char* encode(std::string_view bytes, char* out);
void encode(std::string_view bytes, std::string& out);
// Appends the bytes that `token` spells or, if it has other characters, the token itself.
void decode(std::string_view token, std::string& out);

}  // namespace dcp::byte_alphabet
