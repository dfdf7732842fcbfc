#include "bindings/loader/loader_config.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "bindings/keywords.h"
#include "dcp/config/resolve.h"

namespace dcp::python {

LoaderConfig::LoaderConfig(const nb::dict& keywords, const std::optional<Grid>& grid) {
  const auto given = nb::steal<nb::dict>(PyDict_Copy(keywords.ptr()));
  const nb::object pin =
      given.attr("pop")("_pin", nb::none());  // A Dataset's copies pass this. It is not an option.
  const config::Settings settings = parse_keywords(config::kPythonLoader, given);
  options = without_gil([&] { return config::resolve_job(settings, grid); });
  fields = {settings.batch_fields};
  if (!pin.is_none()) {
    const auto bytes = nb::cast<nb::bytes>(pin);
    options.pin = DataPin{std::string(bytes.c_str(), bytes.size())};
  }
}

void bind_loader_config(nb::module_& module) {
  nb::class_<LoaderConfig>(module, "LoaderConfig")
      .def(nb::init<const nb::dict&, const std::optional<Grid>&>(), nb::arg(), nb::arg().none())
      .def_prop_ro("grid", [](const LoaderConfig& self) { return self.options.grid; });
}

}  // namespace dcp::python
