file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
dcp_library(format ${sources})
target_link_libraries(dcp_format
  PRIVATE Boost::headers nlohmann_json::nlohmann_json PkgConfig::isal PkgConfig::xxhash
          TBB::tbb Threads::Threads ZLIB::ZLIB)
target_compile_options(dcp_format PUBLIC
  "$<BUILD_INTERFACE:$<$<COMPILE_LANGUAGE:CXX>:SHELL:-include \"${CMAKE_CURRENT_SOURCE_DIR}/src/format_instance.h\">>")
# std::format converts 16-bit floats with routines that an older libgcc_s lacks. The static libgcc has them, and
# has no unwinder to clash with the shared one.
target_link_libraries(dcp_format PRIVATE gcc)
