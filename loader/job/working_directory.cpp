#include "job/working_directory.h"

#include <filesystem>

namespace dcp::index {

WorkingDirectory WorkingDirectory::current() {
  std::error_code leaves_it_empty;
  return {std::filesystem::current_path(leaves_it_empty)};
}

std::string WorkingDirectory::resolve(const std::string& typed) const {
  if (typed.starts_with('/') || current().path == path) return typed;
  // A folder that was renamed has taken the process with it.
  std::error_code counts_as_missing;
  return std::filesystem::exists(path, counts_as_missing) ? path + "/" + typed : typed;
}

}  // namespace dcp::index
