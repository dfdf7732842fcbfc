// dcp_data._thd checks the tensors, and passes their addresses.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/bindings.h"
#include "bindings/loader/cuda.h"

namespace dcp::python {
namespace {

using Address = std::uintptr_t;
using Tensor = std::tuple<Address, Address, std::int64_t, std::int64_t>;

void make_split(ThdSplit* self, Address cu_seqlens, std::size_t offsets, std::int64_t total_tokens,
                int cp_size, int cp_rank) {
  new (self)
      ThdSplit{{reinterpret_cast<const std::int32_t*>(cu_seqlens), offsets}, total_tokens, cp_size, cp_rank};
}

void write_indices(const ThdSplit& split, Address out, std::optional<int> device, Address stream) {
  auto* const indices = reinterpret_cast<std::int32_t*>(out);
  device ? thd_partitioned_indices(split, indices, *device, to_stream(stream))
         : dcp::thd_partitioned_indices(split, indices);
}

void partition(const ThdSplit& split, const std::vector<Tensor>& given, std::optional<int> device,
               Address stream) {
  std::vector<ThdTensor> tensors;
  tensors.reserve(given.size());
  for (const auto& [whole, part, token_bytes, outer] : given)
    tensors.push_back(
        {reinterpret_cast<const void*>(whole), reinterpret_cast<void*>(part), token_bytes, outer});
  device ? thd_partition(split, tensors, *device, to_stream(stream)) : dcp::thd_partition(split, tensors);
}

}  // namespace

void bind_thd(nb::module_& module) {
  const nb::call_guard<nb::gil_scoped_release> without_gil;
  nb::class_<ThdSplit>(module, "ThdSplit")
      .def("__init__", make_split)
      .def("indices", write_indices, nb::arg(), nb::arg().none(), nb::arg(), without_gil)
      .def("partition", partition, nb::arg(), nb::arg().none(), nb::arg(), without_gil);
}

}  // namespace dcp::python
