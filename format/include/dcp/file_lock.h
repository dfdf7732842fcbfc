// An advisory lock between threads, processes and, where the filesystem can, hosts. It ends with its process.
//
// Use it only to save work: where the filesystem has no locks or the folder is read-only, nobody is excluded.
#pragma once

#include <string>

namespace dcp {

class FileLock {
 public:
  enum class State { kHeld, kHeldElsewhere, kUnavailable };
  enum class Wait : bool { kNo, kYes };

  // Makes the file if need be, and removes it on release.
  explicit FileLock(std::string path, Wait wait = Wait::kYes);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  State state() const { return state_; }

 private:
  std::string path_;
  int descriptor_ = -1;
  State state_ = State::kUnavailable;
};

}  // namespace dcp
