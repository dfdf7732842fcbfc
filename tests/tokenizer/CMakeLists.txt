file(GLOB sources CONFIGURE_DEPENDS *.cpp)
dcp_test(tokenizer_test SOURCES ${sources} LIBRARIES dcp_tokenizer PkgConfig::highway)
