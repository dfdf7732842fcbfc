# Turns DCP_BUILD_GPU on by default where there is a CUDA Toolkit, and sets up its compiler.

find_package(CUDAToolkit 12.5 QUIET)
option(DCP_BUILD_GPU "Build dcp::gpu, which needs the CUDA Toolkit" ${CUDAToolkit_FOUND})
if(NOT DCP_BUILD_GPU)
  return()
endif()
find_package(CUDAToolkit 12.5 REQUIRED)
set(architectures 80-real 90) # Machine code for Ampere and Hopper, and PTX for any later GPU.
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  list(APPEND architectures 100-real 120-real) # Machine code for Blackwell.
endif()
set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "The GPUs to build for")
set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "CUDA compiler")

# nvcc refuses a host compiler that is newer than itself: nvcc 13.0 takes GCC 15 at most. Only the kernels'
# launcher is compiled that way, so any older compiler will do.
function(dcp_nvcc_accepts result host_compiler)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} -ccbin ${host_compiler} -std=c++20 -x cu -E /dev/null
    RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

if(NOT CMAKE_CUDA_HOST_COMPILER AND "$ENV{CUDAHOSTCXX}" STREQUAL "")
  find_program(host_compiler NO_CACHE VALIDATOR dcp_nvcc_accepts
    NAMES $ENV{NVCC_CCBIN} ${CMAKE_CXX_COMPILER} g++-15 g++-14 g++-13 g++-12 g++-11 g++ clang++)
  if(NOT host_compiler)
    message(FATAL_ERROR "nvcc ${CUDAToolkit_VERSION} accepts none of this machine's C++ compilers for the GPU kernels. "
      "Install an older one beside GCC 16, such as Debian's g++-12. Without root, run "
      "`micromamba create -n nvcc-host -c conda-forge gxx=13` and set CUDAHOSTCXX to that environment's bin/g++. "
      "To build without GPU support, give -DDCP_BUILD_GPU=OFF.")
  endif()
  set(CMAKE_CUDA_HOST_COMPILER ${host_compiler} CACHE FILEPATH "The compiler that nvcc runs for host code")
endif()
enable_language(CUDA)

# CMake would add the host compiler's folders to every link, which would then find that compiler's older C++ runtime.
set(CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES "")
set(CMAKE_CUDA_IMPLICIT_LINK_LIBRARIES "")
# dcp::gpu names the runtime by its full path. CMake would also name it as a plain -l, which only some linkers find.
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
