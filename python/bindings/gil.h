// Releasing and taking the GIL, in a process whose Python may shut down at any time.
//
// A thread that asks for the GIL during the shutdown never gets it, and never returns (see gil.cpp). So a
// thread must not ask for it while it holds a lock that a destructor needs.
#pragma once

#include <nanobind/nanobind.h>

#include "dcp/error.h"

namespace dcp::python {

template <typename Action>
auto without_gil(const Action& action) {
  const nanobind::gil_scoped_release release;
  return action();
}

// It needs no GIL.
inline bool is_python_shutting_down() { return Py_IsInitialized() == 0; }

// Takes the GIL on any thread. It throws once Python is shutting down, since asking for the GIL of an
// interpreter that is gone would crash.
class GilLock {
 private:
  struct Check {
    Check() {
      if (is_python_shutting_down()) throw Error("Python is shutting down");
    }
  };

  Check check_;
  nanobind::gil_scoped_acquire gil_;
};

}  // namespace dcp::python
