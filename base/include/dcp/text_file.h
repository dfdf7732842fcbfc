// Text files as editors save them. These functions may run concurrently.
#pragma once

#include <string>
#include <string_view>

namespace dcp {

constexpr std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

// A file or pipe, without a byte-order mark and with "\n" for each kind of line end. UTF-16 is refused.
std::string read_text_file(const std::string& path);

}  // namespace dcp
