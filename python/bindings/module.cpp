#include <exception>

#include "bindings/bindings.h"
#include "dcp/error.h"

namespace nb = nanobind;

namespace {

// Makes a Python exception class, and raises it for every `Exception`.
template <typename Exception>
nb::object bind_exception(nb::module_& module, const std::string& name, const char* doc, nb::handle bases) {
  nb::object type =
      nb::steal(PyErr_NewExceptionWithDoc(("dcp_data." + name).c_str(), doc, bases.ptr(), nullptr));
  module.attr(name.c_str()) = type;
  const auto translate = [](const std::exception_ptr& thrown, void* python_type) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Exception& error) {
      PyErr_SetObject(static_cast<PyObject*>(python_type), dcp::python::to_message(error.what()).ptr());
    }
  };
  nb::register_exception_translator(translate, type.ptr());
  return type;
}

}  // namespace

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  // Training scripts keep their loaders in globals and frames until the very end.
  nb::set_leak_warnings(false);
  module.attr("__version__") = DCP_VERSION;
  const nb::object error =
      bind_exception<dcp::Error>(module, "Error", "The data or the system failed.", PyExc_RuntimeError);
  bind_exception<dcp::UsageError>(module, "UsageError", "The options are wrong, whatever the data holds.",
                                  nb::make_tuple(error, nb::handle(PyExc_ValueError)));

  dcp::python::bind_keywords(module);
  dcp::python::bind_grid(module);
  dcp::python::bind_loader_config(module);
  dcp::python::bind_loader(module);
  dcp::python::bind_dataset(module);
  dcp::python::bind_rerouter(module);
  dcp::python::bind_planner(module);
  dcp::python::bind_thd(module);
  dcp::python::bind_indexed_dataset(module);
  dcp::python::bind_dataset_writer(module);
  dcp::python::bind_preprocess(module);
  dcp::python::bind_search(module);
}
