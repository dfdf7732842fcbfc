// Bounds the descriptors and mappings that open files hold. All the pools of a process share one budget: half
// of its mappings and a quarter of its descriptors. The pool owns the files, and their users keep weak
// pointers; a file that is dropped while in use closes when that use ends. Thread-safe, and usable after a
// fork.
#pragma once

#include <memory>

namespace dcp::batch {

class HandlePool {
 public:
  // Reads the process's limits again.
  HandlePool();
  HandlePool(const HandlePool&) = delete;
  HandlePool& operator=(const HandlePool&) = delete;
  // Drops the files that were kept through this pool.
  ~HandlePool();

  // May drop other files, of any pool, to make room.
  void keep(std::shared_ptr<const void> file, bool holds_descriptor) const;
  void drop(const void* file) const;
};

}  // namespace dcp::batch
