// Stepping through text that is already known to be valid UTF-8.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace dcp::utf8 {

struct Char {
  char32_t code = 0;
  std::uint32_t size = 0;
};

inline bool is_continuation(char byte) { return (static_cast<std::uint8_t>(byte) & 0xC0) == 0x80; }

inline Char decode(const char* at) {
  const auto byte = [at](int i) -> char32_t { return static_cast<std::uint8_t>(at[i]); };
  const auto tail = [&](int i) { return byte(i) & 0x3F; };
  if (byte(0) < 0x80) return {byte(0), 1};
  if (byte(0) < 0xE0) return {(byte(0) & 0x1F) << 6 | tail(1), 2};
  if (byte(0) < 0xF0) return {(byte(0) & 0x0F) << 12 | tail(1) << 6 | tail(2), 3};
  return {(byte(0) & 0x07) << 18 | tail(1) << 12 | tail(2) << 6 | tail(3), 4};
}

// The character that ends just before `at`.
inline Char decode_before(const char* at) {
  do --at;
  while (is_continuation(*at));
  return decode(at);
}

template <typename Visit>
void for_each(std::string_view text, Visit visit) {
  for (std::size_t at = 0; at < text.size();) {
    const Char c = decode(text.data() + at);
    visit(c.code, text.substr(at, c.size));
    at += c.size;
  }
}

inline bool is_one_char(std::string_view text) {
  return !text.empty() && decode(text.data()).size == text.size();
}

inline void append(std::string& out, char32_t code) {
  const int tails = int{code >= 0x80} + int{code >= 0x800} + int{code >= 0x10000};
  out += static_cast<char>(tails == 0 ? code : (0xFF80U >> tails) | code >> (6 * tails));
  for (int i = tails - 1; i >= 0; --i) out += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
}

inline std::string encode(char32_t code) {
  std::string text;
  append(text, code);
  return text;
}

}  // namespace dcp::utf8
