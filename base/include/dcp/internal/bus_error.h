// Survives the SIGBUS that a read from a mapping raises when its file was cut, or when NFS has lost the file.
// Any other SIGBUS goes to the handler that was there before.
#pragma once

#include <atomic>
#include <cstddef>
#include <span>

namespace dcp {

// Installs the handler, unless it is the current one. Call it again now and then, since PyTorch's workers
// and Python's faulthandler install their own.
void catch_bus_errors();

// While it lives, a fault of this thread in `mapping` sets `lost` and turns the whole mapping into zeros.
// So test `lost` after reading.
class BusErrorGuard {
 public:
  BusErrorGuard(std::span<const std::byte> mapping, std::atomic<bool>& lost)
      : mapping_(mapping), lost_(lost) {
    if (was_forked.load(std::memory_order_relaxed)) catch_after_fork();
    current = this;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  BusErrorGuard(const BusErrorGuard&) = delete;
  BusErrorGuard& operator=(const BusErrorGuard&) = delete;
  ~BusErrorGuard() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    current = nullptr;
  }

  // For the handler. Returns whether the read that faulted at `address` can go on.
  static bool recover(const void* address);

 private:
  friend void catch_bus_errors();

  // A PyTorch worker installs its handler between the fork and its first read.
  static void catch_after_fork();

  static inline constinit std::atomic<bool> was_forked = false;
  static inline constinit thread_local const BusErrorGuard* current = nullptr;

  std::span<const std::byte> mapping_;
  std::atomic<bool>& lost_;
};

}  // namespace dcp
