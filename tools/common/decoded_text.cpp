#include "common/decoded_text.h"

#include <unistd.h>

#include "dcp/internal/printable.h"

namespace dcp::tools {

std::string shown_document(std::string_view text) {
  return ::isatty(STDOUT_FILENO) == 1 ? printable_lines(text) : std::string(text);
}

}  // namespace dcp::tools
