// The identity of a sample set's data, as it was when a job started. Every later open is checked against it.
// It is a plain value that holds no open file, so it can go to another process. See
// docs/guides/data-integrity.md.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "cache/record.h"
#include "job/working_directory.h"

namespace dcp::index {

struct Pin {
  WorkingDirectory start;
  std::chrono::system_clock::time_point time;
  std::string record_name;  // It hashes the list of datasets and all else that the set was asked for with.
  Record record;

  std::string encode() const;
  static Pin decode(std::string_view bytes);
};

}  // namespace dcp::index
