pkg_check_modules(hwy REQUIRED IMPORTED_TARGET libhwy)

file(GLOB sources CONFIGURE_DEPENDS batch/*.cpp index/*.cpp parallel/*.cpp)
dcp_library(loader ${sources})
dcp_compile_alone(batch/expand.cpp index/blend_race.cpp)
target_link_libraries(dcp_loader
  PUBLIC dcp::format dcp::packing
  PRIVATE Boost::headers nlohmann_json::nlohmann_json PkgConfig::hwy PkgConfig::xxhash TBB::tbb
          Threads::Threads)
# Boost's MD5 reads its input through a pointer of another type.
set_source_files_properties(index/description.cpp PROPERTIES COMPILE_OPTIONS -fno-strict-aliasing)
set_source_files_properties(parallel/rerouter.cpp PROPERTIES COMPILE_DEFINITIONS DCP_VERSION="${PROJECT_VERSION}")
