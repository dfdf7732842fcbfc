dcp_sources(sources common corpus find plan training)
add_library(dcp_tools STATIC ${sources})
dcp_batch_by_folder(dcp_tools)
# These are the files of dcp-merge. See config/CMakeLists.txt.
dcp_batch_apart(dcp_tools
  common/command.cpp common/units.cpp corpus/merge_command.cpp corpus/progress_bar.cpp corpus/summary.cpp)
target_include_directories(dcp_tools PUBLIC .)
target_compile_definitions(dcp_tools PRIVATE DCP_VERSION="${PROJECT_VERSION}")
target_link_libraries(dcp_tools PUBLIC dcp::config)

# Each file in main/ is a command: prepare_cache.cpp becomes dcp-prepare-cache.
dcp_sources(mains main)
foreach(main IN LISTS mains)
  cmake_path(GET main STEM name)
  string(REPLACE _ - name ${name})
  dcp_program(dcp-${name} SOURCES ${main} LIBRARIES dcp_tools)
endforeach()
