# The same tests run on a GPU, with the label gpu, and on a simulated runtime, with the label simulated.
add_library(gpu_cases OBJECT batches_test.cpp thd_test.cpp)
target_compile_options(gpu_cases PRIVATE -O0)
target_include_directories(gpu_cases PRIVATE ${PROJECT_SOURCE_DIR}/loader)
target_link_libraries(gpu_cases PUBLIC gpu_host GTest::gmock)
if(DCP_NCCL_INCLUDE_DIR)
  target_sources(gpu_cases PRIVATE nccl_test.cpp)
endif()
dcp_test(gpu_test LABEL gpu SOURCES $<TARGET_OBJECTS:gpu_cases> LIBRARIES dcp::gpu)

if(DCP_NCCL_INCLUDE_DIR)
  # It has NCCL's name, so dcp finds it loaded, as it finds torch's.
  add_library(simulated_runtime SHARED simulated/cuda.cpp simulated/nccl.cpp)
  target_include_directories(simulated_runtime PRIVATE ${PROJECT_SOURCE_DIR}/gpu ${PROJECT_SOURCE_DIR}/loader/include)
  target_include_directories(simulated_runtime SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${DCP_NCCL_INCLUDE_DIR})
  set_target_properties(simulated_runtime PROPERTIES OUTPUT_NAME nccl SOVERSION 2 CXX_VISIBILITY_PRESET default
                        UNITY_BUILD OFF)
  dcp_test(simulated_gpu_test LABEL simulated PREFIX Simulated.
           SOURCES simulated/nccl_faults_test.cpp simulated/promises_test.cpp
           LIBRARIES gpu_cases gpu_host simulated_runtime)
  # An older kind of run path, which LD_LIBRARY_PATH cannot turn to a real NCCL.
  target_link_options(simulated_gpu_test PRIVATE LINKER:--disable-new-dtags)
endif()
