find_package(tomlplusplus REQUIRED)

dcp_sources(sources .)
dcp_library(loader ${sources})
dcp_compile_alone(batch/expand.cpp order/blend_kernel.cpp)
target_link_libraries(dcp_loader
  PUBLIC dcp::format
  PRIVATE Boost::headers nlohmann_json::nlohmann_json PkgConfig::hwy PkgConfig::xxhash TBB::tbb
          Threads::Threads tomlplusplus::tomlplusplus)
# Boost's MD5 reads its input through a pointer of another type.
set_source_files_properties(cache/megatron_names/description.cpp PROPERTIES COMPILE_OPTIONS -fno-strict-aliasing)
set_source_files_properties(reroute/rerouter.cpp PROPERTIES COMPILE_DEFINITIONS DCP_VERSION="${PROJECT_VERSION}")

# The planner is part of the loader. A program that only plans can link it under this name.
add_library(dcp_packing INTERFACE)
add_library(dcp::packing ALIAS dcp_packing)
target_link_libraries(dcp_packing INTERFACE dcp::loader)
set_property(GLOBAL APPEND PROPERTY DCP_LIBRARIES dcp_packing)
