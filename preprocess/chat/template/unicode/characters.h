// Characters as the string methods of Python 3.12 see them, whatever the system's locale or version.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace dcp::jinja {

enum class Property : uint8_t {
  kPrintable,
  kAlpha,
  kDecimal,
  kDigit,
  kNumeric,
  kLower,
  kUpper,
  kTitle,
  kCaseIgnorable,
};

bool has_property(char32_t code, Property property);

inline bool is_cased(char32_t code) {
  return has_property(code, Property::kLower) || has_property(code, Property::kUpper) ||
         has_property(code, Property::kTitle);
}

inline bool is_space(char32_t code) {
  if (code < 0x80) return (code >= 0x1C && code <= ' ') || (code >= '\t' && code <= '\r');
  return code == 0x85 || code == 0xA0 || code == 0x1680 || (code >= 0x2000 && code <= 0x200A) ||
         code == 0x2028 || code == 0x2029 || code == 0x202F || code == 0x205F || code == 0x3000;
}

// These return the part of valid UTF-8 that str.lstrip() and str.rstrip() keep.
std::string_view without_leading_space(std::string_view text);
std::string_view without_trailing_space(std::string_view text);

enum class Case : uint8_t { kLower, kUpper, kTitle };

// Appends the character in the given case. Some become several, as "ß" becomes "SS".
void append_in_case(std::string& out, char32_t code, Case wanted);

}  // namespace dcp::jinja
