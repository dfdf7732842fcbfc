// The folder that a job started in. Its relative paths keep their meaning after a chdir, and in another
// process.
#pragma once

#include <string>

namespace dcp::index {

struct WorkingDirectory {
  static WorkingDirectory current();

  // A path that leads now to where `typed` led at the start. It is `typed` itself until the process moves, so
  // that messages show what the user wrote.
  std::string resolve(const std::string& typed) const;

  std::string path;  // Empty if the folder had been removed.
};

}  // namespace dcp::index
