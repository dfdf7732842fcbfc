#include "dcp/internal/bus_error.h"

#include <pthread.h>
#include <sys/mman.h>

#include <cerrno>
#include <csignal>
#include <cstdint>

namespace dcp {
namespace {

struct sigaction previous_action;
std::atomic<bool> has_forwarded;
std::atomic_flag is_installing;

void on_bus_error(int, siginfo_t* info, void*) {
  const int code = errno;
  const bool is_fault = info->si_code > 0;
  if (!is_fault || !BusErrorGuard::recover(info->si_addr)) {
    // The previous handler may pass the signal back to this one, which must then end the chain.
    if (has_forwarded.exchange(true)) {
      std::signal(SIGBUS, SIG_DFL);
    } else {
      ::sigaction(SIGBUS, &previous_action, nullptr);
    }
    if (!is_fault) std::raise(SIGBUS);  // A fault happens again by itself.
  }
  errno = code;
}

}  // namespace

void catch_bus_errors() {
  [[maybe_unused]] static const int once = ::pthread_atfork(nullptr, nullptr, [] {
    BusErrorGuard::was_forked = true;
    is_installing.clear();
  });
  struct sigaction action{};
  ::sigaction(SIGBUS, nullptr, &action);
  if (action.sa_sigaction == on_bus_error || is_installing.test_and_set()) return;
  ::sigaction(SIGBUS, nullptr, &action);
  if (action.sa_sigaction != on_bus_error) {
    previous_action = action;
    has_forwarded = false;
    action = {};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    ::sigaction(SIGBUS, &action, nullptr);
  }
  is_installing.clear();
}

void BusErrorGuard::catch_after_fork() {
  catch_bus_errors();
  was_forked = false;
}

bool BusErrorGuard::recover(const void* address) {
  if (current == nullptr) return false;
  const std::span<const std::byte> bytes = current->mapping_;
  if (reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(bytes.data()) >=
      bytes.size())
    return false;
  current->lost_ = true;  // Before any thread can see the zeros.
  return ::mmap(const_cast<std::byte*>(bytes.data()), bytes.size(), PROT_READ,
                MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED;
}

}  // namespace dcp
