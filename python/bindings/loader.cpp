#include "dcp/loader.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <thread>

#include "dcp/error.h"
#include "python/bindings/batch_form.h"
#include "python/bindings/cuda.h"
#include "python/bindings/interruptible.h"
#include "python/bindings/request.h"

namespace dcp::python {
namespace {

// Keeps the loader's messages until Python's thread can log them.
class LogQueue {
 public:
  explicit LogQueue(LoaderOptions& options) {
    options.log = [messages = messages_](LogLevel level, const std::string& text) {
      messages->emplace_back(level, text);
    };
  }

  void flush() {
    for (const auto& [level, text] : std::exchange(*messages_, {})) {
      const char* const method = level == LogLevel::kDebug  ? "debug"
                                 : level == LogLevel::kInfo ? "info"
                                                            : "warning";
      nb::module_::import_("logging").attr("getLogger")("dcp_data").attr(method)("%s", to_message(text));
    }
  }

 private:
  using Messages = std::vector<std::pair<LogLevel, std::string>>;
  std::shared_ptr<Messages> messages_ = std::make_shared<Messages>();
};

class PythonLoader {
 public:
  PythonLoader(Request request, nb::object from_dlpack, std::optional<int> device)
      : device_(request.options.device = device ? open_device(*device) : nullptr),
        form_(request.form, ArrayMaker(std::move(from_dlpack)), request.options),
        log_(request.options),
        loader_(open<Loader>(request.options)) {
    log_.flush();
  }
  PythonLoader(const PythonLoader&) = delete;
  PythonLoader& operator=(const PythonLoader&) = delete;
  // Joining the threads may wait for a read.
  ~PythonLoader() {
    const nb::gil_scoped_release release;
    const Loader closing = std::move(loader_);
  }

  nb::object next_batch(std::uintptr_t stream) {
    std::optional<Batch> batch = change([&] { return loader_.next_batch(to_stream(stream)); });
    if (!batch) return end();
    return form_(std::move(*batch));
  }

  nb::object next_step(std::uintptr_t stream) {
    std::vector<Batch> step = change([&] { return loader_.next_step(to_stream(stream)); });
    if (step.empty()) return end();
    const std::int64_t number = step.front().step;
    return form_(std::move(step), number);
  }

  std::uint64_t copied_bytes() const { return device_ ? device_->copied_bytes() : 0; }

  void load_state(const LoaderState& state) {
    change([&] { loader_.load_state(state); });
    log_.flush();
  }

  // A signal handler may look at the loader while the same thread waits for it.
  const Loader& loader() const {
    if (user_ && *user_ != std::this_thread::get_id()) fail_in_use();
    return loader_;
  }

 private:
  [[noreturn]] static void fail_in_use() { throw UsageError("another call is still using this Loader"); }

  nb::object end() {
    log_.flush();
    return nb::none();
  }

  template <typename Action>
  auto change(const Action& action) -> decltype(action()) {
    if (user_) fail_in_use();
    user_ = std::this_thread::get_id();
    const auto leave = [](std::optional<std::thread::id>* user) { user->reset(); };
    const std::unique_ptr<std::optional<std::thread::id>, decltype(leave)> use(&user_, leave);
    log_.flush();
    return without_gil(action);
  }

  std::shared_ptr<Device> device_;
  BatchForm form_;
  LogQueue log_;
  Loader loader_;
  std::optional<std::thread::id> user_;  // Guarded by the GIL.
};

nb::dict describe(const PythonLoader& self) {
  const LoaderStats stats = self.loader().stats();
  nb::dict fields;
  fields["steps"] = stats.steps;
  fields["batches"] = stats.batches;
  fields["tokens"] = stats.tokens;
  fields["samples_per_source"] = stats.samples_per_source;
  fields["wait_seconds"] = stats.wait_seconds;
  fields["threads"] = stats.threads;
  fields["copied_bytes"] = self.copied_bytes();
  return fields;
}

}  // namespace

void bind_loader(nb::module_& module) {
  nb::class_<PythonLoader>(module, "Loader")
      .def(nb::init<const Request&, nb::object, std::optional<int>>(), nb::arg(), nb::arg().none(),
           nb::arg().none())
      .def("next_batch", &PythonLoader::next_batch)
      .def("next_step", &PythonLoader::next_step)
      .def("load_state", &PythonLoader::load_state)
      .def("state", [](const PythonLoader& self) { return self.loader().state(); })
      .def("consumed_samples", [](const PythonLoader& self) { return self.loader().consumed_samples(); })
      .def("steps_left", [](const PythonLoader& self) { return self.loader().steps_left(); })
      .def("stats", describe);
}

}  // namespace dcp::python
