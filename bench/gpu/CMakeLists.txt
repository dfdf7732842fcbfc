dcp_program(bench-gpu-kernel SOURCES kernel_bench.cpp LIBRARIES dcp::gpu CUDA::cudart_static PRIVATE_HEADERS gpu)
