// The sole right to write something, among the threads and processes of all the hosts that share a filesystem
// (see docs/formats.md). It needs no file locks. A lease whose holder died is taken over at once on the
// holder's host, and elsewhere when it has gone unrenewed for kExpiry.
//
// Thread safety: check() may run on any thread.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <thread>

#include "dcp/error.h"
#include "dcp/file.h"

namespace dcp {

class LeaseHeld : public Error {
 public:
  using Error::Error;
};

class Lease {
 public:
  static constexpr std::chrono::seconds kExpiry{60};

  // Takes the lease on `directory`, which is made if it is missing, or throws LeaseHeld.
  explicit Lease(std::string directory);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  // Also removes the directory if it is empty.
  ~Lease();

  // Throws if the lease was taken over, as after this process was suspended for long.
  void check() const;

 private:
  void acquire(const std::string& claim);

  const std::string directory_;
  const std::string name_ = unique_name();
  File owner_;
  std::jthread renewer_;
};

}  // namespace dcp
