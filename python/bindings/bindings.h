// The parts of the dcp_data._core module. python/dcp_data/_core.pyi states their types.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

#include "dcp/internal/printable.h"

namespace dcp::python {

namespace nb = nanobind;

// For text with file names, which need not be UTF-8.
inline nb::object to_str(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

// For an error or a line of the log, which may end up on a terminal.
inline nb::object to_message(std::string_view text) { return to_str(printable_lines(text)); }

void bind_flags(nb::module_& module);
void bind_grid(nb::module_& module);
void bind_request(nb::module_& module);
void bind_loader(nb::module_& module);
void bind_dataset(nb::module_& module);
void bind_rerouter(nb::module_& module);
void bind_thd(nb::module_& module);
void bind_indexed_dataset(nb::module_& module);
void bind_dataset_writer(nb::module_& module);
void bind_preprocess(nb::module_& module);

}  // namespace dcp::python
