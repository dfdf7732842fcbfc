#include "tokenizer/steps/char_map.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "dcp/error.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {

CharMap::CharMap() {
  for (std::size_t byte = 0; byte < bytes_.size(); ++byte) bytes_[byte] = static_cast<std::uint16_t>(byte);
}

void CharMap::set(char32_t code, std::string_view replacement) {
  const std::size_t offset = replacements_.size() - kCopyBytes;
  if (replacement.size() > 0xFF || offset >= 1 << 24)
    throw Error("a normalizer with such long replacements is not supported");
  if (code >= entries_.size()) entries_.resize(code + 1);
  entries_[code] = static_cast<std::uint32_t>(offset << 8 | replacement.size());
  if (!replacement.empty()) replacements_.insert(offset, replacement);
  const std::string original = utf8::encode(code);
  max_growth_ = std::max(max_growth_, replacement.size() / original.size() + 1);
  const bool is_one_byte = original.size() == 1 && replacement.size() == 1;
  bytes_[static_cast<std::uint8_t>(original[0])] =
      is_one_byte ? static_cast<std::uint8_t>(replacement[0]) : kLookUp;
}

char* CharMap::map(const char* text, const char* end, char* out) const {
  const std::uint16_t* const bytes = bytes_.data();
  const std::uint32_t* const entries = entries_.data();
  const std::size_t entry_count = entries_.size();
  const char* const replacements = replacements_.data();
  while (text < end) {
    // Translates eight bytes with one branch, and keeps those before the first that needs a look-up.
    constexpr std::size_t kGroup = 8;
    unsigned look_ups = 0;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kGroup; ++i) {
      const std::uint16_t mapped = bytes[static_cast<std::uint8_t>(text[i])];
      out[i] = static_cast<char>(mapped);
      look_ups |= (mapped & kLookUp) << i;
    }
    if (look_ups == 0 && text + kGroup <= end) [[likely]] {
      text += kGroup;
      out += kGroup;
      continue;
    }
    const std::size_t kept = std::min<std::size_t>(std::countr_zero(look_ups / kLookUp), end - text);
    text += kept;
    out += kept;
    while (text < end && bytes[static_cast<std::uint8_t>(*text)] == kLookUp) {
      const utf8::Char c = utf8::decode(text);
      const std::uint32_t entry = c.code < entry_count ? entries[c.code] : 0;
      const char* const source = entry != 0 ? replacements + (entry >> 8) : text;
      const std::size_t size = entry != 0 ? entry & 0xFF : c.size;
      std::memcpy(out, source, kCopyBytes);
      if (size > kCopyBytes) [[unlikely]]
        std::memcpy(out, source, size);
      out += size;
      text += c.size;
    }
  }
  return out;
}

void CharMap::append_mapped(std::string_view text, std::string& out) const {
  // It works in parts, since room for the worst case of a long text would be many times the result.
  constexpr std::size_t kPartBytes = 16 << 10;
  while (!text.empty()) {
    std::size_t size = std::min(text.size(), kPartBytes);
    while (size < text.size() && utf8::is_continuation(text[size])) ++size;
    const std::size_t used = out.size();
    out.resize_and_overwrite(used + size * max_growth_ + kCopyBytes, [&](char* data, std::size_t) {
      return static_cast<std::size_t>(map(text.data(), text.data() + size, data + used) - data);
    });
    text.remove_prefix(size);
  }
}

}  // namespace dcp
