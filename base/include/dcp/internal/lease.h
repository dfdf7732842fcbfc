// The sole right to write something, among the threads and processes of all the hosts that share a filesystem
// (see docs/reference/formats.md). It needs no file locks. A lease whose holder died is taken over at once on
// the holder's host, and elsewhere when it has gone unrenewed for kExpiry.
//
// Thread safety: check() may run on any thread.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "dcp/error.h"
#include "dcp/file.h"
#include "dcp/internal/heartbeat.h"

namespace dcp {

class LeaseHeld : public Error {
 public:
  struct Holder {
    std::string path;
    std::string job;
    std::optional<std::int64_t> renewed_ns;  // Only for one on another host, which may be dead.
  };

  LeaseHeld(const std::string& message, Holder found) : Error(message), holder(std::move(found)) {}

  Holder holder;
};

// Tells living holders from those that may be dead, over repeated tries at their leases. Any thread may ask.
class LeaseWatcher {
 public:
  // Whether it runs on this host, or has renewed its lease since it was first shown here.
  bool is_seen_alive(const LeaseHeld::Holder& holder);

 private:
  std::mutex mutex_;
  std::map<std::string, std::int64_t> first_seen_ns_;
};

class Lease {
 public:
  static constexpr std::chrono::seconds kExpiry{60};

  // Takes the lease on `directory`, which is made if it is missing, or throws LeaseHeld. `job` is one word,
  // which tells rivals what the holder is working on.
  explicit Lease(std::string directory, const std::string& job = "-");
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  // Also removes the directory if it is empty.
  ~Lease();

  // Throws if the lease was taken over, as after this process was suspended for long.
  void check() const;

 private:
  void start_renewing();
  void acquire(const std::string& claim);
  void evict_dead_owners(const std::string& lease) const;

  const std::string directory_;
  const std::string name_ = unique_name();
  File owner_;
  std::optional<Heartbeat> renewer_;
};

}  // namespace dcp
