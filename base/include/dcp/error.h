// The exceptions that dcp throws. A message names the file, the place in it and the cause, and gives a remedy
// if there is one. Library code never prints and never exits.
#pragma once

#include <stdexcept>

namespace dcp {

// The data is bad, or the system has failed. A command that gets this error exits with status 1.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The options are wrong, whatever the data holds. A command that gets this error exits with status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace dcp
