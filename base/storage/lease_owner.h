// The line in a lease's file that says who holds it (see docs/reference/formats.md), and what it proves to a
// rival.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "dcp/file.h"

namespace dcp {

struct LeaseOwner {
  enum class Liveness { kAlive, kDead, kUnknown };

  // `file` is the one that will hold the line.
  static LeaseOwner this_process(const File& file, const std::string& job);
  static LeaseOwner read(File& file);

  std::string line() const;
  // Only the owner's own host can tell. `file` holds the line.
  Liveness liveness(const File& file) const;

  std::string boot_id;
  pid_t process = 0;
  std::string host;
  std::string job;
  // Each of these is 0 where it is not known.
  std::uint64_t device = 0;  // Of the mount through which the owner locked the file.
  std::uint64_t pid_namespace = 0;
  std::uint64_t start_ticks = 0;  // Tells the process from a later one with its id.
};

}  // namespace dcp
