dcp_program(bench-best-fit SOURCES best_fit_bench.cpp LIBRARIES dcp::packing fmt::fmt)
