#include "dcp/internal/format_instance.h"

// libstdc++.so exports an engine of the same name that knows only C++20. If this one were visible, that one
// could replace it in a shared library that links dcp.
#ifdef DCP_FORMAT_ENGINE
template __attribute__((visibility("hidden"))) DCP_FORMAT_ENGINE;
#endif
