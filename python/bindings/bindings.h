// The parts of the dcp_data._core module. python/dcp_data/_core.pyi states their types.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

namespace dcp::python {

namespace nb = nanobind;

// For text with file names, which need not be UTF-8.
inline nb::object to_str(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

// For an error or a line of the log. It names options as keywords, and escapes what could control a terminal.
nb::object to_message(std::string_view text);

void bind_keywords(nb::module_& module);
void bind_grid(nb::module_& module);
void bind_loader_config(nb::module_& module);
void bind_loader(nb::module_& module);
void bind_dataset(nb::module_& module);
void bind_rerouter(nb::module_& module);
void bind_planner(nb::module_& module);
void bind_thd(nb::module_& module);
void bind_indexed_dataset(nb::module_& module);
void bind_dataset_writer(nb::module_& module);
void bind_preprocess(nb::module_& module);
void bind_search(nb::module_& module);

}  // namespace dcp::python
