dcp_program(dcp-preprocess SOURCES preprocess_main.cpp LIBRARIES dcp_tools_common dcp::preprocess)
