dcp_sources(sources .)
dcp_library(format ${sources})
target_link_libraries(dcp_format
  PUBLIC dcp::base
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::isal PkgConfig::xxhash TBB::tbb Threads::Threads ZLIB::ZLIB)
