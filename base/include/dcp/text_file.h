// Reads text files that people write in editors, which may add a byte-order mark or use Windows line endings.
//
// Thread safety: the functions may run concurrently.
#pragma once

#include <string>
#include <string_view>

namespace dcp {

constexpr std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

// Reads a file or a pipe. It removes a byte-order mark, and turns every line ending into "\n". A file in
// UTF-16 is a UsageError.
std::string read_text_file(const std::string& path);

}  // namespace dcp
