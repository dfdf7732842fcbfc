find_package(simdjson REQUIRED)
pkg_check_modules(hwy REQUIRED IMPORTED_TARGET libhwy)

file(GLOB sources CONFIGURE_DEPENDS input/*.cpp pipeline/*.cpp)
dcp_library(preprocess ${sources})
target_link_libraries(dcp_preprocess
  PUBLIC dcp::format
  PRIVATE fmt::fmt PkgConfig::hwy simdjson::simdjson TBB::tbb)
add_subdirectory(tokenizer)
