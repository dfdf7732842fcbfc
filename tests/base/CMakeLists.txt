dcp_sources(sources .)
dcp_test(base_test SOURCES ${sources} LIBRARIES dcp::base Threads::Threads PRIVATE_HEADERS base)
