add_library(dcp_tools_training STATIC
  batch_text.cpp cache_report_text.cpp grid_flags.cpp job_flags.cpp megatron_flags.cpp
  packing_flags.cpp sample_decoder.cpp)
target_link_libraries(dcp_tools_training PUBLIC dcp_tools_common dcp::loader PRIVATE dcp::preprocess)

dcp_program(dcp-prepare-cache SOURCES prepare_cache_main.cpp LIBRARIES dcp_tools_training)
dcp_program(dcp-batches SOURCES batches_main.cpp LIBRARIES dcp_tools_training)
