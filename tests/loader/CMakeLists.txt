file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
dcp_test(loader_test SOURCES ${sources} LIBRARIES dcp::loader PkgConfig::hwy Threads::Threads PRIVATE_HEADERS loader)

# The command-line tests preload it to make the filesystem misbehave.
add_library(filesystem_faults MODULE filesystem_faults.cpp)
target_link_libraries(filesystem_faults PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(filesystem_faults PRIVATE -U_FORTIFY_SOURCE)
set_target_properties(filesystem_faults PROPERTIES
  CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
