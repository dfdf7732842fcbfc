cmake_minimum_required(VERSION 3.22)
project(dcp VERSION 0.1.0 LANGUAGES C CXX)

option(DCP_BUILD_TESTS "Build the tests, samples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(DCP_BUILD_PYTHON "Build the dcp_data package for Python" OFF)
option(DCP_WERROR "Treat warnings as errors" OFF)
set(DCP_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Targets.cmake)

add_subdirectory(format)
add_subdirectory(preprocess)
add_subdirectory(loader/packing)
add_subdirectory(loader)
add_subdirectory(tools)
if(DCP_BUILD_PYTHON AND NOT DCP_SANITIZE) # Python itself would have to be built with the sanitizers.
  add_subdirectory(python)
endif()
include(cmake/Install.cmake)

if(DCP_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(samples)
  add_subdirectory(bench)
endif()
