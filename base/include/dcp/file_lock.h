// An advisory lock between threads, processes and, where the filesystem can, hosts. It ends with its process.
//
// Use it only to save work: where the filesystem has no locks or the folder is read-only, nobody is excluded,
// and a holder that has been suspended or cut off for two minutes loses the lock to those that wait.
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

  // Makes the file if need be, and removes it on release. `stop` ends a wait, with kHeldElsewhere.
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
