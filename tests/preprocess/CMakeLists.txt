pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

dcp_sources(sources .)
dcp_test(preprocess_test SOURCES ${sources} PRIVATE_HEADERS preprocess
  LIBRARIES dcp::preprocess nlohmann_json::nlohmann_json PkgConfig::hwy PkgConfig::zstd ZLIB::ZLIB)
