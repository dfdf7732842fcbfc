add_library(dcp_tools_corpus STATIC progress_bar.cpp summary.cpp)
target_link_libraries(dcp_tools_corpus PUBLIC dcp_tools_common)

dcp_program(dcp-preprocess
  SOURCES preprocess_main.cpp preprocess_command.cpp stop_signals.cpp
  LIBRARIES dcp_tools_corpus dcp::preprocess)
# Where the Parquet module is.
set_target_properties(dcp-preprocess PROPERTIES BUILD_RPATH "$ORIGIN/../lib" INSTALL_RPATH "$ORIGIN/../lib")
dcp_program(dcp-inspect SOURCES inspect_main.cpp inspect_command.cpp LIBRARIES dcp_tools_corpus dcp::preprocess)
dcp_program(dcp-merge SOURCES merge_main.cpp merge_command.cpp LIBRARIES dcp_tools_corpus)
