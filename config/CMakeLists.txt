# dcp::config serves the commands and Python. It is not installed, so programs that link dcp do not need CLI11.
find_package(CLI11 REQUIRED)

dcp_sources(sources command_line options summary table)
add_library(dcp_config STATIC ${sources})
add_library(dcp::config ALIAS dcp_config)
dcp_batch_by_folder(dcp_config)
# dcp-merge uses only these, and starts several times faster without the loader's and the tokenizers' libraries.
dcp_sources(parser command_line table)
dcp_batch_apart(dcp_config ${parser} options/merge_options.cpp summary/summary.cpp)
# CLI11 is slow to compile. Only this file includes it, and a new option does not compile this file again.
set_source_files_properties(command_line/read_flags.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(dcp_config PUBLIC include PRIVATE .)
target_link_libraries(dcp_config PUBLIC dcp::find nlohmann_json::nlohmann_json PRIVATE CLI11::CLI11)

# The target update_options writes docs/reference/options.md and python/dcp_data/_keywords.py from the table.
if(DCP_BUILD_TESTS)
  dcp_sources(sources generate)
  dcp_program(generate-options SOURCES ${sources} LIBRARIES dcp::config PRIVATE_HEADERS config)
  dcp_batch_by_folder(generate-options)
  add_custom_target(update_options COMMAND generate-options --write ${PROJECT_SOURCE_DIR} VERBATIM)
endif()
