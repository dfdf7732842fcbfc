# dcp::gpu. Its host code is listed apart, since the tests also link it with a simulated runtime.
set(host_sources src/block_layout.cpp src/closing.cpp src/cuda_device.cpp src/device_memory.cpp src/pinned_ring.cpp
                 src/runtime.cpp src/thd.cpp)
# Only the header is needed: the library is found at run time.
find_path(DCP_NCCL_INCLUDE_DIR nccl.h HINTS $ENV{NCCL_HOME}/include ${CUDAToolkit_INCLUDE_DIRS})
if(DCP_NCCL_INCLUDE_DIR)
  list(APPEND host_sources src/communicator.cpp src/device_thread.cpp src/nccl_library.cpp src/nccl_transport.cpp)
else()
  message(WARNING "There is no nccl.h, so dcp cannot reroute between GPUs. Set NCCL_HOME to its installation.")
endif()
add_library(gpu_host OBJECT ${host_sources})
target_include_directories(gpu_host PUBLIC include ${PROJECT_SOURCE_DIR})
target_include_directories(gpu_host SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS}
                           $<$<BOOL:${DCP_NCCL_INCLUDE_DIR}>:${DCP_NCCL_INCLUDE_DIR}>)
target_link_libraries(gpu_host PUBLIC dcp::loader ${CMAKE_DL_LIBS})

set_directory_properties(PROPERTIES COMPILE_OPTIONS "") # The project's warnings are not nvcc's.
dcp_library(gpu src/launch.cu $<TARGET_OBJECTS:gpu_host>)
set_target_properties(dcp_gpu PROPERTIES CUDA_STANDARD 20 CUDA_VISIBILITY_PRESET hidden CUDA_RUNTIME_LIBRARY None
                      UNITY_BUILD OFF)
target_compile_options(dcp_gpu PRIVATE -lineinfo $<$<BOOL:${DCP_WERROR}>:--Werror=all-warnings>)
# The static runtime loads the driver only when it is first called, so programs start on hosts without one.
target_link_libraries(dcp_gpu PUBLIC dcp::loader PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
