#include "dcp/text_file.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "dcp/error.h"
#include "dcp/file.h"

namespace dcp {

std::string read_text_file(const std::string& path) {
  std::string text(without_byte_order_mark(read_file(path)));
  if (text.contains('\0')) throw UsageError(path + ": the file is UTF-16 or binary; save it as UTF-8 text");
  if (!text.contains('\r')) return text;
  boost::replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace dcp
