find_package(tomlplusplus REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
dcp_library(packing ${sources})
target_link_libraries(dcp_packing
  PUBLIC dcp::format
  PRIVATE nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
