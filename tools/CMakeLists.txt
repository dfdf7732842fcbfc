find_package(CLI11 REQUIRED)

add_library(dcp_tools_common STATIC
  common/command.cpp common/decoded_text.cpp common/flag_spelling.cpp common/tokenizer_flags.cpp common/units.cpp)
target_include_directories(dcp_tools_common PUBLIC .)
target_compile_definitions(dcp_tools_common PRIVATE DCP_VERSION="${PROJECT_VERSION}")
target_link_libraries(dcp_tools_common PUBLIC dcp::preprocess CLI11::CLI11 nlohmann_json::nlohmann_json)

add_subdirectory(corpus)
add_subdirectory(training)
add_subdirectory(plan)
