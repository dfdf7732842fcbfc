#include "tokenizer/bpe/byte_alphabet.h"

#include <array>
#include <cstdint>
#include <cstring>

#include "tokenizer/unicode/utf8.h"

namespace dcp::byte_alphabet {
namespace {

// Bytes that print in Latin-1 stand for themselves, and the rest take the code points from 256 on.
constexpr auto kCodeOfByte = [] {
  std::array<char16_t, 256> codes{};
  char16_t spare = 256;
  for (char16_t byte = 0; byte < 256; ++byte) {
    const bool prints = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    codes[byte] = prints ? byte : spare++;
  }
  return codes;
}();

constexpr auto kByteOfCode = [] {
  std::array<std::int16_t, 512> bytes{};
  bytes.fill(-1);
  for (std::int16_t byte = 0; byte < 256; ++byte) bytes[kCodeOfByte[byte]] = byte;
  return bytes;
}();

// The UTF-8 of each byte's character.
struct Spelling {
  std::array<char, 2> bytes;
  std::uint16_t size;
};
constexpr auto kSpellings = [] {
  std::array<Spelling, 256> spellings{};
  for (std::size_t byte = 0; byte < spellings.size(); ++byte) {
    const char16_t code = kCodeOfByte[byte];
    const bool is_wide = code >= 0x80;
    spellings[byte] = {
        {static_cast<char>(is_wide ? 0xC0 | code >> 6 : code), static_cast<char>(0x80 | (code & 0x3F))},
        static_cast<std::uint16_t>(is_wide ? 2 : 1)};
  }
  return spellings;
}();

}  // namespace

char* encode(std::string_view bytes, char* out) {
  // Every cache miss of an ignore_merges model comes here, so there is no branch on the character's size.
  for (const char byte : bytes) {
    const Spelling spelling = kSpellings[static_cast<std::uint8_t>(byte)];
    std::memcpy(out, spelling.bytes.data(), 2);
    out += spelling.size;
  }
  return out;
}

void encode(std::string_view bytes, std::string& out) {
  const std::size_t size = out.size();
  out.resize_and_overwrite(size + 2 * bytes.size(),
                           [&](char* text, std::size_t) { return encode(bytes, text + size) - text; });
}

void decode(std::string_view token, std::string& out) {
  const std::size_t start = out.size();
  bool spelt = true;
  utf8::for_each(token, [&](char32_t code, std::string_view) {
    spelt = spelt && code < kByteOfCode.size() && kByteOfCode[code] >= 0;
    if (spelt) out += static_cast<char>(kByteOfCode[code]);
  });
  if (!spelt) out.replace(start, std::string::npos, token);
}

}  // namespace dcp::byte_alphabet
