dcp_sources(sources .)
dcp_test(tokenizer_test SOURCES ${sources} LIBRARIES dcp::preprocess PkgConfig::hwy PRIVATE_HEADERS preprocess)
