#include "bindings/corpus/guarded_stream.h"

#include <atomic>
#include <cerrno>
#include <chrono>
#include <thread>

#include "bindings/bindings.h"
#include "bindings/gil.h"

namespace dcp::python {
namespace {

std::atomic<bool> is_exiting;
std::atomic<int> reads_under_way;

void wait_for_reads() {
  using namespace std::chrono_literals;
  is_exiting = true;
  const auto deadline = std::chrono::steady_clock::now() + 5s;
  while (reads_under_way > 0 && std::chrono::steady_clock::now() < deadline)
    without_gil([] { std::this_thread::sleep_for(1ms); });
}

}  // namespace

GuardedStream::GuardedStream(ArrowArrayStream& source) : source_(source), began_before_exit_(!is_exiting) {
  stream_.private_data = this;
  stream_.get_schema = [](ArrowArrayStream* self, ArrowSchema* out) {
    return of(self).source_.get_schema(&of(self).source_, out);
  };
  stream_.get_next = [](ArrowArrayStream* self, ArrowArray* out) { return of(self).read(out); };
  stream_.get_last_error = [](ArrowArrayStream* self) {
    return of(self).was_refused_ ? "Python is shutting down"
                                 : of(self).source_.get_last_error(&of(self).source_);
  };
  // The source's capsule releases the source. One that is released already must look so here too.
  if (source.release != nullptr) stream_.release = [](ArrowArrayStream* self) { self->release = nullptr; };
}

int GuardedStream::read(ArrowArray* out) {
  ++reads_under_way;
  was_refused_ = began_before_exit_ && is_exiting;
  const int status = was_refused_ ? ECANCELED : source_.get_next(&source_, out);
  --reads_under_way;
  return status;
}

void guard_streams_at_exit() {
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(wait_for_reads));
}

}  // namespace dcp::python
