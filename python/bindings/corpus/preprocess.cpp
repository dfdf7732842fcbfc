#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/bindings.h"
#include "bindings/corpus/guarded_stream.h"
#include "bindings/gil.h"
#include "bindings/interruptible.h"
#include "bindings/keywords.h"
#include "dcp/config/resolve.h"
#include "dcp/config/summary.h"

namespace dcp::python {
namespace {

// Returns the JSON that `dcp-preprocess --json` prints. `stream` is None, an Arrow capsule, or a function
// that returns lines of JSONL.
std::string preprocess_keywords(const nb::dict& keywords, nb::handle stream, nb::handle on_progress) {
  config::Settings settings = parse_keywords(config::kPythonPreprocess, keywords);
  std::optional<GuardedStream> arrow;
  if (PyCallable_Check(stream.ptr()) != 0) {
    settings.preprocess.read_lines = [stream](const std::vector<std::string>& keys) {
      const GilLock gil;
      const auto lines = nb::cast<nb::bytes>(stream(keys));
      return std::string(lines.c_str(), lines.size());
    };
  } else if (!stream.is_none()) {
    auto* const source =
        static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(stream.ptr(), "arrow_array_stream"));
    if (source == nullptr) throw nb::python_error();
    settings.preprocess.arrow_stream = arrow.emplace(*source).get();
  }

  std::atomic<std::uint64_t> done_bytes = 0;
  std::atomic<std::uint64_t> total_bytes = 0;
  settings.preprocess.on_progress = [&](const Progress& now) {
    total_bytes = now.total_bytes;
    done_bytes = now.done_bytes;
  };
  std::string summary;
  run_interruptibly(
      [&](const std::atomic<bool>& stop) {
        settings.preprocess.stop = &stop;
        summary = config::summary_json(config::run_preprocess(settings));
      },
      [&] {
        if (!on_progress.is_none()) on_progress(done_bytes.load(), total_bytes.load());
      });
  return summary;
}

}  // namespace

void bind_preprocess(nb::module_& module) {
  guard_streams_at_exit();
  module.def("printable", [](const nb::str& text) {
    // A name that is not UTF-8 has lone surrogates in Python.
    const auto bytes = nb::cast<nb::bytes>(text.attr("encode")("utf-8", "backslashreplace"));
    return to_message({bytes.c_str(), bytes.size()});
  });
  module.def("preprocess", preprocess_keywords, nb::arg(), nb::arg().none(), nb::arg().none());
}

}  // namespace dcp::python
