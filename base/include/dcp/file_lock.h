// An advisory lock between threads and processes, and between hosts if their filesystem supports that. The
// lock is released when its process dies.
//
// Use it only to avoid doing the same work twice, because it does not always exclude others. It excludes
// nobody if the filesystem has no locks or the folder is read-only. A holder that has been suspended or
// disconnected for two minutes loses the lock to a process that is waiting.
//
// Thread safety: a FileLock belongs to one thread at a time.
#pragma once

#include <memory>
#include <stop_token>
#include <string>

namespace dcp {

class Heartbeat;

class FileLock {
 public:
  enum class State { kHeld, kHeldElsewhere, kUnavailable };
  enum class Wait : bool { kNo, kYes };

  // Creates the lock file if it is missing, and removes it on release. If `stop` ends the wait, the state is
  // kHeldElsewhere.
  explicit FileLock(std::string path, Wait wait = Wait::kYes, const std::stop_token& stop = {});
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  State state() const { return state_; }

 private:
  void try_once();
  void wait_for_holder(const std::stop_token& stop);

  std::string path_;
  int descriptor_ = -1;
  State state_ = State::kUnavailable;
  std::unique_ptr<Heartbeat> heartbeat_;
};

}  // namespace dcp
