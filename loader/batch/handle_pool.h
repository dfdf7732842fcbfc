// Bounds the descriptors and mappings that open files hold. The pool owns the files, and their users keep
// weak pointers; a file that is dropped while in use closes when that use ends. Thread-safe.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <random>
#include <vector>

namespace dcp::batch {

class HandlePool {
 public:
  // Takes this share of the process's mappings, and half as much of its descriptors. A job has a loader for
  // each split, and needs both for itself too.
  explicit HandlePool(double share);

  // May drop another file to make room.
  void keep(std::shared_ptr<const void> file, bool holds_descriptor);

 private:
  struct Kind {
    std::size_t most = 0;
    std::vector<std::shared_ptr<const void>> files;
  };

  std::mutex mutex_;
  Kind mapped_;
  Kind unmapped_;
  std::minstd_rand random_;
};

}  // namespace dcp::batch
