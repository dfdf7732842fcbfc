#include <nanobind/stl/vector.h>

#include "bindings/batch_form.h"
#include "bindings/interruptible.h"
#include "bindings/request.h"
#include "dcp/batch_reader.h"

namespace dcp::python {
namespace {

FormOptions for_single_samples(FormOptions form) {
  form.single_sample = true;
  return form;
}

struct PythonDataset {
  PythonDataset(Request request, nb::object from_dlpack)
      : form(for_single_samples(request.form), ArrayMaker(std::move(from_dlpack)), request.options),
        reader(open<BatchReader>(request.options)) {}

  BatchForm form;
  BatchReader reader;
};

}  // namespace

void bind_dataset(nb::module_& module) {
  nb::class_<PythonDataset>(module, "Dataset")
      .def(nb::init<const Request&, nb::object>(), nb::arg(), nb::arg().none())
      .def("size", [](const PythonDataset& self) { return self.reader.sample_count(); })
      .def("pin",
           [](const PythonDataset& self) {
             const DataPin pin = self.reader.pin();
             return nb::bytes(pin.bytes.data(), pin.bytes.size());
           })
      .def("warnings",
           [](const PythonDataset& self) {
             nb::list warnings;
             for (const std::string& warning : self.reader.warnings()) warnings.append(to_message(warning));
             return warnings;
           })
      .def("read",
           [](PythonDataset& self, std::int64_t number) {
             return self.form(without_gil([&] { return self.reader.read_sample(number); }));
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
