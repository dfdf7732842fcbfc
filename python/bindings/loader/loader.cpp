#include "dcp/loader.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <thread>

#include "bindings/interruptible.h"
#include "bindings/loader/batch_converter.h"
#include "bindings/loader/cuda.h"
#include "bindings/loader/loader_config.h"
#include "dcp/config/summary.h"
#include "dcp/error.h"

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

const LoaderOptions& answering_signals(LoaderOptions& options) {
  options.while_waiting = [] {
    if (is_python_shutting_down()) return;
    const nb::gil_scoped_acquire gil;
    answer_signals();
  };
  return options;
}

// Python may raise KeyboardInterrupt after any call, and the call's result is then lost. So Python first
// peeks, which changes nothing, and then takes by setting an attribute, after which it looks for no signal.
class PythonLoader {
 public:
  PythonLoader(LoaderConfig job, nb::object from_dlpack, std::optional<int> device)
      : device_(job.options.device = device ? open_device(*device) : nullptr),
        convert_(job.fields, ArrayMaker(std::move(from_dlpack)), job.options),
        log_(job.options),
        loader_(open<Loader>(answering_signals(job.options))) {
    log_.flush();
  }
  PythonLoader(const PythonLoader&) = delete;
  PythonLoader& operator=(const PythonLoader&) = delete;
  // Joining the threads may wait for a read.
  ~PythonLoader() {
    const nb::gil_scoped_release release;
    const Loader closing = std::move(loader_);
  }

  nb::object peek_batch(std::uintptr_t stream) {
    std::optional<Batch> batch = change([&] { return loader_.peek_batch(to_stream(stream)); });
    if (!batch) return end();
    shown_ = {std::this_thread::get_id(), 1};
    return convert_(std::move(*batch));
  }

  nb::object peek_step(std::uintptr_t stream) {
    std::vector<Batch> step = change([&] { return loader_.peek_step(to_stream(stream)); });
    if (step.empty()) return end();
    shown_ = {std::this_thread::get_id(), step.size()};
    const std::int64_t number = step.front().step;
    return convert_(std::move(step), number);
  }

  bool is_taken() const { return shown_.batches == 0; }

  // The loader moves on only in the next call. A signal that came while it did so here would be raised as
  // soon as the caller's next() returns, before the caller has stored the result.
  void set_taken(bool taken) {
    if (!taken) return;
    if (user_ || shown_.thread != std::this_thread::get_id()) fail_in_use();
    taken_batches_ = std::exchange(shown_, {}).batches;
  }

  std::uint64_t copied_bytes() const { return device_ ? device_->copied_bytes() : 0; }

  void load_state(const LoaderState& state) {
    change([&] { loader_.load_state(state); });
    log_.flush();
  }

  // A signal handler may look at the loader while the same thread waits for it.
  const Loader& loader() {
    if (user_ && *user_ != std::this_thread::get_id()) fail_in_use();
    move_on();
    return loader_;
  }

 private:
  [[noreturn]] static void fail_in_use() { throw UsageError("another call is still using this Loader"); }

  void move_on() {
    if (taken_batches_ != 0) loader_.advance(std::exchange(taken_batches_, 0));
  }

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
    move_on();
    shown_ = {};
    log_.flush();
    return without_gil(action);
  }

  std::shared_ptr<Device> device_;
  BatchConverter convert_;
  LogQueue log_;
  Loader loader_;
  // The GIL guards the members below.
  std::optional<std::thread::id> user_;
  struct Shown {
    std::thread::id thread;
    std::size_t batches = 0;
  } shown_;
  std::size_t taken_batches_ = 0;
};

nb::dict describe(PythonLoader& self) {
  const LoaderStats stats = self.loader().stats();
  nb::dict fields;
  fields["steps"] = stats.steps;
  fields["batches"] = stats.batches;
  fields["tokens"] = stats.tokens;
  fields["samples_per_source"] = stats.samples_per_source;
  fields["wait_seconds"] = stats.wait_seconds;
  fields["threads"] = stats.threads;
  fields["progress"] = nb::module_::import_("json").attr("loads")(config::progress_json(stats.progress));
  fields["copied_bytes"] = self.copied_bytes();
  return fields;
}

}  // namespace

void bind_loader(nb::module_& module) {
  nb::class_<PythonLoader>(module, "Loader")
      .def(nb::init<const LoaderConfig&, nb::object, std::optional<int>>(), nb::arg(), nb::arg().none(),
           nb::arg().none())
      .def("peek_batch", &PythonLoader::peek_batch)
      .def("peek_step", &PythonLoader::peek_step)
      .def_prop_rw("taken", &PythonLoader::is_taken, &PythonLoader::set_taken)
      .def("load_state", &PythonLoader::load_state)
      .def("state", [](PythonLoader& self) { return self.loader().state(); })
      .def("consumed_samples", [](PythonLoader& self) { return self.loader().consumed_samples(); })
      .def("steps_left", [](PythonLoader& self) { return self.loader().steps_left(); })
      .def("stats", describe);
}

}  // namespace dcp::python
