find_package(simdjson REQUIRED)
pkg_check_modules(hwy REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

file(GLOB sources CONFIGURE_DEPENDS chat/*.cpp input/*.cpp pipeline/*.cpp)
dcp_library(preprocess ${sources})
dcp_compile_alone(input/json_string.cpp pipeline/narrow.cpp)
target_link_libraries(dcp_preprocess
  PUBLIC dcp::format
  PRIVATE ${CMAKE_DL_LIBS} nlohmann_json::nlohmann_json PkgConfig::hwy PkgConfig::isal PkgConfig::zstd
          simdjson::simdjson TBB::tbb)
add_subdirectory(parquet)
add_subdirectory(tokenizer)
