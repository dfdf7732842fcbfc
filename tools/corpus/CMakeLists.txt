add_library(dcp_tools_corpus STATIC progress_bar.cpp summary.cpp)
target_link_libraries(dcp_tools_corpus PUBLIC dcp_tools_common)

add_library(dcp_tools_preprocess STATIC preprocess_command.cpp preprocess_flags.cpp stop_signals.cpp)
target_link_libraries(dcp_tools_preprocess PUBLIC dcp_tools_corpus dcp::preprocess)

dcp_program(dcp-preprocess SOURCES preprocess_main.cpp LIBRARIES dcp_tools_preprocess)
dcp_program(dcp-inspect SOURCES inspect_main.cpp inspect_command.cpp LIBRARIES dcp_tools_corpus dcp::preprocess)
dcp_program(dcp-merge SOURCES merge_main.cpp merge_command.cpp LIBRARIES dcp_tools_corpus)
