pkg_check_modules(hwy REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
dcp_test(preprocess_test SOURCES ${sources}
  LIBRARIES dcp::preprocess nlohmann_json::nlohmann_json PkgConfig::hwy PkgConfig::zstd ZLIB::ZLIB)
