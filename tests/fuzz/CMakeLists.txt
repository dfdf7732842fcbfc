find_package(simdjson REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

file(GLOB targets CONFIGURE_DEPENDS *_targets.cpp)
set(libraries dcp::loader dcp::preprocess nlohmann_json::nlohmann_json PkgConfig::zstd simdjson::simdjson)
dcp_test(fuzz_test SOURCES mutation_test.cpp ${targets} PRIVATE_HEADERS loader preprocess LIBRARIES ${libraries})

if(DCP_SANITIZE MATCHES "fuzzer") # As scripts/fuzz sets it.
  dcp_program(fuzzer SOURCES fuzzer.cpp ${targets} PRIVATE_HEADERS loader preprocess LIBRARIES ${libraries} GTest::gmock)
  target_compile_options(fuzzer PRIVATE -O0)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
