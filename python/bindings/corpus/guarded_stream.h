// An Arrow stream that is not being read when Python shuts down.
//
// pyarrow aborts the process if Python shuts down while it is calling a Python iterator for another thread.
// So Python's exit first waits a few seconds for a read that is under way, and later reads fail.
#pragma once

#include "dcp/internal/arrow_abi.h"

namespace dcp::python {

class GuardedStream {
 public:
  // Needs the GIL. `source` must outlive this object.
  explicit GuardedStream(ArrowArrayStream& source);
  GuardedStream(const GuardedStream&) = delete;
  GuardedStream& operator=(const GuardedStream&) = delete;

  ArrowArrayStream* get() { return &stream_; }

 private:
  static GuardedStream& of(ArrowArrayStream* stream) {
    return *static_cast<GuardedStream*>(stream->private_data);
  }
  int read(ArrowArray* out);

  ArrowArrayStream& source_;
  ArrowArrayStream stream_{};
  const bool began_before_exit_;  // An atexit function may still start a job, and waits for it.
  bool was_refused_ = false;
};

// Call it once, when the module is imported.
void guard_streams_at_exit();

}  // namespace dcp::python
