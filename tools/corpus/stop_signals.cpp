#include "corpus/stop_signals.h"

#include <unistd.h>

#include <csignal>
#include <initializer_list>

namespace dcp::tools {
namespace {

// A handler can reach nothing but globals.
std::atomic<bool> stop_requested;
std::atomic<int> caught_signal;

void on_signal(int number) {
  constexpr unsigned kGraceSeconds = 5;  // A read from an idle pipe would wait for ever.
  if (number == SIGALRM) {
    ::kill(::getpid(), caught_signal == 0 ? SIGALRM : caught_signal.load());
    return;
  }
  caught_signal = number;
  stop_requested = true;
  ::alarm(kGraceSeconds);
}

}  // namespace

const std::atomic<bool>& catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int number : {SIGTERM, SIGINT, SIGALRM}) {
    struct sigaction inherited{};
    ::sigaction(number, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) ::sigaction(number, &action, nullptr);
  }
  return stop_requested;
}

void reraise_stop_signal() {
  if (caught_signal != 0) std::raise(caught_signal);
}

}  // namespace dcp::tools
