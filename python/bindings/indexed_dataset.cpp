#include "dcp/indexed_dataset.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "dcp/dataset_writer.h"
#include "python/bindings/arrays.h"

namespace dcp::python {
namespace {

template <typename T>
using Vector = nb::ndarray<T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <typename T>
std::span<T> span_of(const Vector<T>& array) {
  return {array.data(), array.size()};
}

// The mapped bytes of one of the index's arrays.
template <auto kArray>
auto index_bytes(const IndexedDataset& dataset) {
  const std::span<const std::byte> bytes = (dataset.index().*kArray)().bytes();
  return nb::ndarray<nb::numpy, const std::uint8_t>(bytes.data(), {bytes.size()}, owner_of(dataset.index()));
}

void bind_reader(nb::module_& module) {
  nb::class_<IndexedDataset>(module, "IndexedDataset")
      .def("__init__",
           [](IndexedDataset* self, const nb::bytes& prefix, bool mmap) {
             const std::string path(prefix.c_str(), prefix.size());
             const nb::gil_scoped_release release;
             new (self) IndexedDataset(path, mmap ? Access::kMapped : Access::kPread);
           })
      .def("dtype", [](const IndexedDataset& self) { return name_of(self.index().dtype()); })
      .def("token_count", [](const IndexedDataset& self) { return self.index().token_count(); })
      .def("lengths", index_bytes<&DatasetIndex::lengths>)
      .def("document_bounds", index_bytes<&DatasetIndex::document_bounds>)
      .def("modes", index_bytes<&DatasetIndex::modes>)
      .def("read", [](const IndexedDataset& self, std::uint64_t sequence, std::uint64_t first,
                      std::uint64_t count) {
        self.index().locate(sequence, first, count);  // Before a wrong count asks for memory.
        return visit_dtype(self.index().dtype(), [&]<typename Token>(Token) {
          auto tokens = std::make_unique_for_overwrite<Token[]>(count);
          Token* const data = tokens.get();
          {
            const nb::gil_scoped_release release;
            self.read(sequence, first, std::as_writable_bytes(std::span(data, count)));
          }
          return ArrayMaker(nb::none())(data, std::array<std::size_t, 1>{count}, owner_of(std::move(tokens)));
        });
      });
}

// The GIL stays held, since no two calls of a DatasetWriter may overlap.
void bind_writer(nb::module_& module) {
  module.def("dtype_for_vocabulary", [](std::int64_t size) { return name_of(dtype_for_vocabulary(size)); });
  nb::class_<DatasetWriter>(module, "DatasetWriter")
      .def("__init__",
           [](DatasetWriter* self, const nb::bytes& prefix, const std::string& dtype, bool multimodal) {
             const std::optional<DType> type = dtype_named(dtype);
             if (!type) throw UsageError("a dataset cannot hold " + dtype);
             new (self) DatasetWriter({prefix.c_str(), prefix.size()}, *type, multimodal);
           })
      .def("add_document",
           [](DatasetWriter& self, const Vector<const std::uint8_t>& bytes,
              const std::vector<std::int64_t>& lengths, const std::vector<std::int8_t>& modes) {
             visit_dtype(self.dtype(), [&]<typename Token>(Token) {
               std::span tokens(reinterpret_cast<const Token*>(bytes.data()), bytes.size() / sizeof(Token));
               for (std::size_t i = 0; i < lengths.size(); tokens = tokens.subspan(lengths[i++])) {
                 self.add_sequence(tokens.first(lengths[i]), modes.empty() ? std::int8_t{0} : modes[i]);
               }
             });
             self.end_document();
           })
      .def("add_documents",
           [](DatasetWriter& self, const Vector<const std::uint8_t>& bytes,
              const Vector<const std::int32_t>& lengths, const Vector<const std::uint32_t>& sequence_counts) {
             const DocumentBlock block{std::as_bytes(span_of(bytes)), span_of(lengths),
                                       span_of(sequence_counts)};
             self.write(self.reserve(block), block);
           })
      .def("finish", [](DatasetWriter& self) { self.finish(); });
}

}  // namespace

void bind_indexed_dataset(nb::module_& module) {
  bind_reader(module);
  bind_writer(module);
}

}  // namespace dcp::python
