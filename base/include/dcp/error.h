// The exceptions that dcp throws. A message names the file, the place, the cause and, where there is one,
// the remedy. Library code never prints and never exits.
#pragma once

#include <stdexcept>

namespace dcp {

// The data or the system failed. Commands exit with status 1.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The options are wrong, whatever the data holds. Commands exit with status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace dcp
