#include "dcp/internal/printable.h"

#include <boost/locale/utf.hpp>
#include <format>

namespace dcp {
namespace {

std::string escaped(std::string_view text, std::string_view kept, std::string_view lead) {
  namespace utf = boost::locale::utf;
  std::string shown;
  shown.reserve(text.size());
  while (!text.empty()) {
    auto end = text.begin();
    utf::code_point code = utf::utf_traits<char>::decode(end, text.end());
    const bool is_invalid = code == utf::illegal || code == utf::incomplete;
    if (is_invalid) code = static_cast<unsigned char>(text.front());
    const std::size_t size = is_invalid ? 1 : end - text.begin();
    const bool is_control = (code < ' ' && !kept.contains(text.front())) || (code >= 0x7F && code < 0xA0);
    if (is_invalid || is_control) {
      shown += std::format("{}{:02x}", lead, code);
    } else {
      shown += text.substr(0, size);
    }
    text.remove_prefix(size);
  }
  return shown;
}

}  // namespace

std::string printable(std::string_view text) { return escaped(text, "", "\\x"); }

std::string printable_lines(std::string_view text) { return escaped(text, "\n\t", "\\x"); }

std::string printable_json(std::string_view json) { return escaped(json, "\n\t", "\\u00"); }

}  // namespace dcp
