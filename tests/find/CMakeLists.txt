dcp_sources(sources .)
dcp_test(find_test SOURCES ${sources} LIBRARIES dcp::find PkgConfig::hwy PRIVATE_HEADERS find)
