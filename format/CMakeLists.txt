file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
dcp_library(format ${sources})
target_link_libraries(dcp_format
  PRIVATE Boost::headers fmt::fmt nlohmann_json::nlohmann_json PkgConfig::isal PkgConfig::xxhash
          TBB::tbb Threads::Threads ZLIB::ZLIB)
