dcp_sources(sources .)
dcp_test(format_test SOURCES ${sources} LIBRARIES dcp::format Threads::Threads PRIVATE_HEADERS format)
