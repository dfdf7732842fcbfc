// State that belongs to one process, such as threads and connections.
#pragma once

#include <pthread.h>

#include <atomic>
#include <memory>

namespace dcp::objects {

// Returns this process's own T. A forked child gets a new one, since its parent's may be locked by a thread
// that the child does not have. None is ever destroyed, since threads may still use it while the process
// exits.
template <typename T>
T& per_process() {
  static constinit std::atomic<T*> instance = nullptr;
  [[maybe_unused]] static const int once = ::pthread_atfork(nullptr, nullptr, [] { instance = nullptr; });
  T* current = instance;
  if (current != nullptr) return *current;
  auto made = std::make_unique<T>();
  return instance.compare_exchange_strong(current, made.get()) ? *made.release() : *current;
}

}  // namespace dcp::objects
