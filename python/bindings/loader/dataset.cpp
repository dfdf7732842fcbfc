#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings/interruptible.h"
#include "bindings/loader/batch_converter.h"
#include "bindings/loader/loader_config.h"
#include "dcp/batch_reader.h"

namespace dcp::python {
namespace {

BatchFields for_single_samples(BatchFields fields) {
  fields.single_sample = true;
  return fields;
}

struct PythonDataset {
  PythonDataset(LoaderConfig job, nb::object from_dlpack)
      : convert(for_single_samples(job.fields), ArrayMaker(std::move(from_dlpack)), job.options),
        reader(open<BatchReader>(job.options)) {}

  BatchConverter convert;
  BatchReader reader;
};

}  // namespace

void bind_dataset(nb::module_& module) {
  nb::class_<PythonDataset>(module, "Dataset")
      .def(nb::init<const LoaderConfig&, nb::object>(), nb::arg(), nb::arg().none())
      .def("size", [](const PythonDataset& self) { return self.reader.sample_count(); })
      .def("pin",
           [](const PythonDataset& self) {
             const DataPin pin = self.reader.pin();
             return nb::bytes(pin.bytes.data(), pin.bytes.size());
           })
      .def("state_at",
           [](const PythonDataset& self, std::int64_t consumed_samples, std::int64_t step) {
             return without_gil([&] { return self.reader.state_at(consumed_samples, step); });
           })
      .def("warnings",
           [](const PythonDataset& self) {
             nb::list warnings;
             for (const std::string& warning : self.reader.warnings()) warnings.append(to_message(warning));
             return warnings;
           })
      .def("read",
           [](PythonDataset& self, std::int64_t number) {
             return self.convert(without_gil([&] { return self.reader.read_sample(number); }));
           })
      .def("pieces", [](const PythonDataset& self, std::int64_t number) {
        nb::list pieces;
        for (const SamplePiece& piece : without_gil([&] { return self.reader.pieces_of(number); })) {
          pieces.append(nb::make_tuple(to_str(piece.dataset), piece.document, piece.first_token, piece.ids));
        }
        return pieces;
      });
}

}  // namespace dcp::python
