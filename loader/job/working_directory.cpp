#include "job/working_directory.h"

#include <filesystem>

#include "dcp/file.h"

namespace dcp::index {

WorkingDirectory WorkingDirectory::current() {
  std::error_code leaves_it_empty;
  return {std::filesystem::current_path(leaves_it_empty)};
}

std::string WorkingDirectory::resolve(const std::string& typed) const {
  if (typed.starts_with('/') || is_url(typed) || current().path == path) return typed;
  // A folder that was renamed has taken the process with it.
  return file_id(path) ? path + "/" + typed : typed;
}

}  // namespace dcp::index
