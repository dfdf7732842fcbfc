dcp_sources(sources .)
dcp_test(format_test SOURCES ${sources} LIBRARIES dcp::format nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE_HEADERS format)
