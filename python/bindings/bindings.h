// The parts of the dcp_data._core module. python/dcp_data/_core.pyi states their types.
#pragma once

#include <nanobind/nanobind.h>

namespace dcp::python {

namespace nb = nanobind;

void bind_indexed_dataset(nb::module_& module);
void bind_preprocess(nb::module_& module);

}  // namespace dcp::python
