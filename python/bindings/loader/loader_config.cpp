#include "bindings/loader/loader_config.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings/keywords.h"
#include "dcp/config/resolve.h"

namespace dcp::python {

config::Settings parse_job_keywords(config::EntryPoint call, const nb::dict& keywords) {
  const auto given = nb::steal<nb::dict>(PyDict_Copy(keywords.ptr()));
  const nb::object pin =
      given.attr("pop")("_pin", nb::none());  // A Dataset's copies pass this. It is not an option.
  // These two stand for options whose flags name a file. _request.py has checked them.
  const nb::object state = given.attr("pop")("_state", nb::none());
  const nb::object documents = given.attr("pop")("_documents", nb::none());
  config::Settings settings = parse_keywords(call, given);
  if (!state.is_none()) settings.loader.data.continue_from = nb::cast<LoaderState>(state);
  if (!documents.is_none()) {
    for (const auto& [dataset, number] : nb::cast<std::vector<std::pair<nb::bytes, std::int64_t>>>(documents))
      settings.loader.mask_documents.push_back({std::string(dataset.c_str(), dataset.size()), number});
  }
  if (!pin.is_none()) {
    const auto bytes = nb::cast<nb::bytes>(pin);
    settings.loader.pin = DataPin{std::string(bytes.c_str(), bytes.size())};
  }
  return settings;
}

LoaderConfig::LoaderConfig(const nb::dict& keywords, const std::optional<Grid>& grid) {
  const config::Settings settings = parse_job_keywords(config::kPythonLoader, keywords);
  options = without_gil([&] { return config::resolve_job(settings, grid); });
  fields = {settings.batch_fields};
}

void bind_loader_config(nb::module_& module) {
  nb::class_<LoaderConfig>(module, "LoaderConfig")
      .def(nb::init<const nb::dict&, const std::optional<Grid>&>(), nb::arg(), nb::arg().none())
      .def_prop_ro("grid", [](const LoaderConfig& self) { return self.options.grid; });
}

}  // namespace dcp::python
