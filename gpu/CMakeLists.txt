# dcp::gpu. Its host code is listed apart, since the tests also link it with a simulated runtime.
set(host_sources cuda/block_layout.cpp cuda/closing.cpp cuda/cuda_device.cpp cuda/device_memory.cpp cuda/pinned_ring.cpp
                 cuda/runtime.cpp cuda/thd.cpp)
# Only the header is needed: the library is found at run time.
find_path(DCP_NCCL_INCLUDE_DIR nccl.h HINTS $ENV{NCCL_HOME}/include ${CUDAToolkit_INCLUDE_DIRS})
if(DCP_NCCL_INCLUDE_DIR)
  list(APPEND host_sources nccl/communicator.cpp nccl/device_thread.cpp nccl/nccl_library.cpp nccl/nccl_transport.cpp)
else()
  message(WARNING "There is no nccl.h, so dcp cannot reroute between GPUs. Set NCCL_HOME to its installation.")
endif()
add_library(gpu_host OBJECT ${host_sources})
target_include_directories(gpu_host PUBLIC include .)
target_include_directories(gpu_host SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS}
                           $<$<BOOL:${DCP_NCCL_INCLUDE_DIR}>:${DCP_NCCL_INCLUDE_DIR}>)
target_link_libraries(gpu_host PUBLIC dcp::loader ${CMAKE_DL_LIBS})

set_directory_properties(PROPERTIES COMPILE_OPTIONS "") # The project's warnings are not nvcc's.
dcp_library(gpu cuda/launch.cu $<TARGET_OBJECTS:gpu_host>)
set_target_properties(dcp_gpu PROPERTIES CUDA_STANDARD 20 CUDA_VISIBILITY_PRESET hidden UNITY_BUILD OFF)
target_compile_options(dcp_gpu PRIVATE -lineinfo $<$<BOOL:${DCP_WERROR}>:--Werror=all-warnings>)
# The static runtime loads the driver only when it is first called, so programs start on hosts without one.
target_link_libraries(dcp_gpu PUBLIC dcp::loader PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
