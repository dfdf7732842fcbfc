dcp_program(bench-loader SOURCES loader_bench.cpp LIBRARIES dcp_tools_training)
dcp_program(bench-blend SOURCES blend_bench.cpp LIBRARIES dcp::loader fmt::fmt)
