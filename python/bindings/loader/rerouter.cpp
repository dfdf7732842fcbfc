#include "dcp/rerouter.h"

#include <nanobind/stl/chrono.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <ranges>

#include "bindings/interruptible.h"
#include "bindings/keywords.h"
#include "bindings/loader/batch_converter.h"
#include "bindings/loader/cuda.h"
#include "dcp/config/resolve.h"
#include "dcp/error.h"

namespace dcp::python {
namespace {

template <typename T>
using Array = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using SampleArrays = std::tuple<Array<std::int64_t>, Array<std::int64_t>, Array<float>, Array<std::int64_t>,
                                Array<std::int64_t>>;

template <typename T>
std::span<const T> span_of(const Array<T>& array) {
  return {array.data(), array.size()};
}

// A dcp_data._host_group.HostGroup. It copies, since gloo may hold on to the buffers of a failed call.
class PythonGroup final : public HostGroup {
 public:
  explicit PythonGroup(nb::object group)
      : group_(std::move(group)),
        rank_(nb::cast<int>(group_.attr("rank"))),
        size_(nb::cast<int>(group_.attr("size"))) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) override {
    call("all_gather", mine, all);
  }

  void all_to_all(std::span<const std::byte> outgoing, std::span<const std::uint64_t> outgoing_bytes,
                  std::span<std::byte> incoming, std::span<const std::uint64_t> incoming_bytes) override {
    call("all_to_all", outgoing, incoming, std::ranges::to<std::vector>(outgoing_bytes),
         std::ranges::to<std::vector>(incoming_bytes));
  }

 private:
  template <typename... Rest>
  void call(const char* method, std::span<const std::byte> in, std::span<std::byte> out,
            const Rest&... rest) {
    const GilLock gil;
    try {
      char* const data = const_cast<char*>(in.empty() ? "" : reinterpret_cast<const char*>(in.data()));
      const nb::object result =
          group_.attr(method)(nb::steal(PyMemoryView_FromMemory(data, std::ssize(in), PyBUF_READ)), rest...);
      const auto bytes = nb::cast<Array<std::uint8_t>>(result);
      if (bytes.size() != out.size()) throw Error("the host group gave too few or too many bytes");
      std::ranges::copy(std::as_bytes(span_of(bytes)), out.begin());
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) throw;  // Such as Ctrl-C.
      throw Error(nb::str(error.value()).c_str());
    }
  }

  nb::object group_;
  const int rank_;
  const int size_;
};

// It keeps the batches that were delivered, so that after Ctrl-C they can be handed over again.
struct PythonStep {
  Rerouter::PreparedStep prepared;
  std::int64_t number = prepared.number();
  bool is_empty = prepared.empty();
  std::optional<std::vector<Batch>> delivered = {};
};

struct PythonRerouter {
  PythonRerouter(const nb::dict& keywords, nb::object given_group, nb::object from_dlpack,
                 std::optional<int> device, std::chrono::milliseconds timeout)
      : convert(ArrayMaker(std::move(from_dlpack))),
        group(std::make_shared<PythonGroup>(std::move(given_group))) {
    RerouteOptions options =
        config::resolve_rerouter(parse_keywords(config::kPythonRerouter, keywords), group->size());
    const nb::gil_scoped_release release;
    if (device) options.transport = connect_nccl(*group, *device, timeout);
    rerouter = std::make_unique<Rerouter>(options, group);
  }
  PythonRerouter(const PythonRerouter&) = delete;
  PythonRerouter& operator=(const PythonRerouter&) = delete;
  // Closing NCCL waits for the peers.
  ~PythonRerouter() {
    const nb::gil_scoped_release release;
    rerouter.reset();
  }

  PythonStep prepare(const std::vector<SampleArrays>& arrays) const {
    std::vector<Sample> samples;
    samples.reserve(arrays.size());
    for (const auto& [tokens, labels, loss_mask, position_ids, padded] : arrays) {
      samples.push_back({span_of(tokens), span_of(labels), span_of(loss_mask), span_of(position_ids),
                         padded.size() == 0 ? 0 : padded(0)});
    }
    return {without_gil([&] { return rerouter->prepare(samples); })};
  }

  nb::tuple deliver(PythonStep& step, std::uintptr_t stream) {
    if (!step.delivered)
      step.delivered =
          without_gil([&] { return rerouter->deliver(std::move(step.prepared), to_stream(stream)); });
    return convert(*step.delivered, step.number);
  }

  nb::dict stats() const {
    const RerouteStats stats = rerouter->stats();
    nb::dict fields;
    fields["steps"] = stats.steps;
    fields["sent_bytes"] = stats.sent_bytes;
    fields["received_bytes"] = stats.received_bytes;
    return fields;
  }

  BatchConverter convert;
  std::shared_ptr<HostGroup> group;  // The last owner, since it must go with the GIL held.
  std::unique_ptr<Rerouter> rerouter;
};

}  // namespace

void bind_rerouter(nb::module_& module) {
  nb::class_<PythonStep>(module, "PreparedStep").def("empty", [](const PythonStep& self) {
    return self.is_empty;
  });
  nb::class_<PythonRerouter>(module, "Rerouter")
      .def(nb::init<const nb::dict&, nb::object, nb::object, std::optional<int>, std::chrono::milliseconds>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("prepare", &PythonRerouter::prepare)
      .def("fail", [](const PythonRerouter& self,
                      const std::string& reason) { without_gil([&] { self.rerouter->fail(reason); }); })
      .def("deliver", &PythonRerouter::deliver)
      .def("stats", &PythonRerouter::stats);
}

}  // namespace dcp::python
