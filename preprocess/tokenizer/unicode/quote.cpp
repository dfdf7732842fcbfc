#include "tokenizer/unicode/quote.h"

#include <algorithm>
#include <cstdint>
#include <format>

#include "tokenizer/unicode/utf8.h"

namespace dcp::unicode {
namespace {

constexpr char32_t kPrintableEdges[] = {
#include "tokenizer/unicode/printable.inc"
};

bool is_printable(char32_t code) {
  return (std::ranges::upper_bound(kPrintableEdges, code) - kPrintableEdges) % 2 == 1;
}

std::string escape(std::uint32_t code) {
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  if (code == '\t') return "\\t";
  if (code < 0x100) return std::format("\\x{:02x}", code);
  return code < 0x10000 ? std::format("\\u{:04x}", code) : std::format("\\U{:08x}", code);
}

}  // namespace

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  utf8::for_each(text, [&](char32_t code, std::string_view character) {
    if (code == '"' || code == '\\') quoted += '\\';
    quoted += is_printable(code) ? character : escape(code);
  });
  return quoted + '"';
}

}  // namespace dcp::unicode
