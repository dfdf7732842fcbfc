# Each times calls in C++ for a suite, and prints JSON with their "seconds".
find_package(simdjson REQUIRED)
dcp_program(bench-best-fit SOURCES best_fit_main.cpp LIBRARIES dcp::packing)
dcp_program(bench-blend SOURCES blend_main.cpp LIBRARIES dcp::loader PRIVATE_HEADERS loader)
dcp_program(bench-encode SOURCES encode_main.cpp LIBRARIES dcp::preprocess simdjson::simdjson)
dcp_program(bench-loader SOURCES loader_main.cpp LIBRARIES dcp::config)
