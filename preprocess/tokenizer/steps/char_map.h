// Replaces each character of a text on its own, by a table. It may be read by many threads once it is filled.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace dcp {

class CharMap {
 public:
  CharMap();

  // The replacement may be empty. A later call for the same character overrules an earlier one.
  void set(char32_t code, std::string_view replacement);
  bool changes(char32_t code) const { return code < entries_.size() && entries_[code] != 0; }

  // `text` needs kTextPadding.
  void append_mapped(std::string_view text, std::string& out) const;

 private:
  // Replacements are copied in blocks of this size, so that much must be readable and writable after each.
  static constexpr std::size_t kCopyBytes = 16;
  static constexpr std::uint16_t kLookUp = 0x100;

  // Stores the mapped characters from `text` up to `end`, and returns the end of what it stored.
  char* map(const char* text, const char* end, char* out) const;

  // For each character, the replacement's offset and, in the low byte, its size. 0 leaves the character
  // alone.
  std::vector<std::uint32_t> entries_;
  std::string replacements_ = std::string(1 + kCopyBytes, '\0');
  // Most bytes become one byte, and need no decoding. The others start a character to look up, and hold
  // kLookUp.
  std::array<std::uint16_t, 256> bytes_{};
  std::size_t max_growth_ = 1;  // No text grows by more than this factor.
};

}  // namespace dcp
